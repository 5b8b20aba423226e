//! `flags` and `cc`.

use std::fs;

use gpupgo_tests::{Invocation, Profile, Run, Scratch, tools};

use crate::{assert_says, gpupgo, hip_flags, install, quietly};

fn cc(scratch: &Scratch, mode: &str) -> Invocation {
    gpupgo(scratch, &format!("cc {mode} --")).arg(tools::llvm("clang++"))
}

pub fn hip_library() -> [String; 3] {
    let directory = tools::rocm().join("lib");
    let directory = directory.display();
    [
        format!("-L{directory}"),
        format!("-Wl,-rpath,{directory}"),
        "-lamdhip64".to_owned(),
    ]
}

/// Runs `app` without `gpupgo run`, so that it has the runtime only if the link kept it.
pub fn assert_counts_by_itself(scratch: &Scratch) {
    let outcome = Run::new(&scratch.path("app")).without_launcher().succeed();
    assert_eq!(
        outcome.profile("gfx1100").counts("long_loop"),
        [7, 7 * 1001]
    );
}

#[test]
fn printed_flags_build_in_one_line_from_an_awkward_prefix() {
    let scratch = Scratch::new("cli-flags");
    let command = install(&scratch.path("it's here, now"));
    let flags = Invocation::new(command)
        .args(["flags", "--coverage", "--link", "--compiler"])
        .arg(tools::llvm("clang++"));
    let flags = quietly(flags).stdout;
    assert!(flags.contains("here, now/lib/libgpupgo.so"), "{flags}");

    let script = format!(
        "\"$0\" -Werror -Wl,--as-needed {} \"$@\" -o app",
        flags.trim()
    );
    let build = Invocation::new("sh")
        .args(["-c", &script])
        .arg(tools::llvm("clang++"))
        .args(hip_flags())
        .args(["cli/main.hip", "cli/other.hip"].map(tools::program))
        .args(hip_library());
    quietly(build.current_dir(scratch.dir()));
    assert_counts_by_itself(&scratch);
}

#[test]
fn cc_compiles_and_links_in_separate_steps() {
    let scratch = Scratch::new("cli-cc-steps");
    scratch.write("compile only", "-c\n");
    for source in ["cli/main.hip", "cli/other.hip"] {
        let compile = cc(&scratch, "--coverage")
            .arg("@compile only")
            .args(hip_flags());
        quietly(compile.arg(tools::program(source)));
    }
    for name in ["main", "other"] {
        let partial_link = cc(&scratch, "--coverage").args(["-r", &format!("{name}.o"), "-o"]);
        quietly(partial_link.arg(format!("{name}.part.o")));
    }
    let objects = [
        "-Wl,--as-needed",
        "main.part.o",
        "other.part.o",
        "-o",
        "app",
    ];
    quietly(cc(&scratch, "--coverage").args(objects).args(hip_library()));
    assert_counts_by_itself(&scratch);
}

#[test]
fn cc_adds_nothing_that_a_line_cannot_use() {
    let scratch = Scratch::new("cli-cc-unused");
    for action in ["-E", "-M", "-fsyntax-only", "--cuda-device-only"] {
        let line = cc(&scratch, "--generate").arg(action).args(hip_flags());
        quietly(line.arg(tools::program("cli/other.hip")));
    }
    scratch.write("start.s", ".section .note.GNU-stack\n");
    quietly(cc(&scratch, "--coverage").args(["-c", "start.s"]));
    assert_says(
        &cc(&scratch, "--coverage")
            .args(["--no-default-config", "-v"])
            .succeed(),
        &["clang version"],
    );
}

#[test]
fn cc_lets_the_users_own_profile_path_win_behind_a_wrapper() {
    let scratch = Scratch::new("cli-cc-path");
    let line = gpupgo(&scratch, "cc --coverage -- env A=1")
        .arg(tools::llvm("clang++"))
        .args(["-fprofile-instr-generate=mine.raw", "-o", "app"]);
    quietly(line.arg("--").arg(tools::program("cli/host.cpp")));
    quietly(Invocation::new("./app").current_dir(scratch.dir()));
    assert_eq!(Profile::read(&scratch.path("mine.raw")).counts("main"), [1]);
}

#[test]
fn cc_passes_the_compilers_status_on() {
    let scratch = Scratch::new("cli-cc-status");
    let failed = cc(&scratch, "--coverage").arg("absent.hip").fail();
    assert_eq!(failed.status.code(), Some(1));
    assert_says(&failed, &["absent.hip"]);
    let absent = gpupgo(&scratch, "cc --coverage -- no-such-compiler a.hip").fail();
    assert_eq!(absent.status.code(), Some(127));
    assert_says(&absent, &["no-such-compiler"]);
}

#[test]
fn use_gives_each_side_its_own_profile() {
    let scratch = Scratch::new("cli-use");
    fs::create_dir(scratch.path("my profiles")).unwrap();
    for (side, calls) in [
        ("host", 11),
        ("gfx1100", 22),
        ("gfx942", 33),
        ("gfx908", 44),
    ] {
        // A front-end profile. A function without control flow has one counter, and hash 0.
        let text = scratch.write("text", format!("both\n0\n1\n{calls}\n"));
        Profile::merge(
            &[text],
            &scratch.path(&format!("my profiles/{side}.profdata")),
        );
    }
    scratch.write(
        "both.hip",
        r#"extern "C" __attribute__((host, device, used)) void both() {}"#,
    );

    let entry_counts = |side: &str| {
        let output = gpupgo(&scratch, "cc --use")
            .args(["my profiles", "--"])
            .arg(tools::llvm("clang++"))
            .args("-Werror -nogpuinc -nogpulib -S -emit-llvm -o - both.hip".split(' '))
            .args(side.split(' '))
            .succeed();
        let after = output
            .stdout
            .split("\"function_entry_count\", i64 ")
            .skip(1);
        let counts = after.map(|rest| rest.split('}').next().unwrap().parse().unwrap());
        (counts.collect::<Vec<u64>>(), output.stderr)
    };
    let device = |id: &str| entry_counts(&format!("--offload-device-only --offload-arch={id}"));
    assert_eq!(
        entry_counts("--offload-host-only"),
        (vec![11], String::new())
    );
    assert_eq!(device("gfx1100"), (vec![22], String::new()));
    assert_eq!(device("gfx942:xnack-:sramecc+"), (vec![33], String::new()));
    let (counts, note) = device("gfx90a");
    assert!(
        counts.is_empty() && note.contains("no gfx90a.profdata"),
        "{counts:?} {note}"
    );
}

#[test]
fn a_static_kernel_has_one_name_in_every_mode_under_rdc() {
    let scratch = Scratch::new("cli-cc-unit");
    scratch.write(
        "k.hip",
        "#include \"gpu.h\"\nstatic __global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }\n",
    );
    let name = |mode: &str, definition: &str| {
        let line = cc(&scratch, mode)
            .args(hip_flags())
            .args(definition.split(' '));
        let device_ir = "-fgpu-rdc --offload-device-only -S -emit-llvm -o - k.hip";
        let ir = quietly(line.args(device_ir.split(' '))).stdout;
        let (_, definition) = ir.split_once("amdgpu_kernel void @").unwrap();
        definition.split('(').next().unwrap().to_owned()
    };
    assert_eq!(name("--generate", "-DA"), name("--coverage", "-DA"));
    assert_eq!(name("--generate", "-o a"), name("--generate", "-o b"));
    // One source may be compiled twice into one program.
    assert_ne!(name("--generate", "-DA"), name("--generate", "-DB"));
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let scratch = Scratch::new("cli-flags-errors");
    assert_says(
        &gpupgo(&scratch, "flags --link").fail(),
        &["--coverage", "--generate"],
    );
    assert_says(
        &gpupgo(&scratch, "flags --coverage --generate").fail(),
        &["cannot be used"],
    );
    assert_says(&gpupgo(&scratch, "flags --use absent").fail(), &["absent"]);
    assert_says(&gpupgo(&scratch, "flags --use .").fail(), &["gpupgo merge"]);
    assert_says(
        &gpupgo(&scratch, "flags --coverage --compiler make").fail(),
        &["not clang"],
    );

    Invocation::new("cp")
        .arg(tools::product("gpupgo"))
        .arg(scratch.dir())
        .succeed();
    let alone = Invocation::new(scratch.path("gpupgo"))
        .args(["flags", "--coverage"])
        .fail();
    assert_says(&alone, &["libgpupgo.so", "make install"]);
}

/// With these options the linker generates the code, and LLVM's would miscompile some of it.
#[test]
fn a_linker_that_needs_the_plugin_gets_it() {
    let scratch = Scratch::new("cli-cc-linker");
    let has_workarounds = |options: &[&str]| {
        let build = cc(&scratch, "--coverage")
            .args(["-Xoffload-linker", "-mllvm=-debug-pass=Structure"])
            .args(hip_flags())
            .args(["cli/main.hip", "cli/other.hip"].map(tools::program))
            .args(options);
        (build.succeed().stderr).contains("gpupgo: trim the profile")
    };
    let library = hip_library();
    let mut link = Vec::from_iter(library.iter().map(String::as_str));
    link.extend(["-fgpu-rdc", "-o", "app"]);
    assert!(has_workarounds(&link));
    assert_counts_by_itself(&scratch);
    assert!(has_workarounds(&["-foffload-lto", "-c"]));
}
