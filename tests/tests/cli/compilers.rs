//! `doctor`, `build-plugin`, and flags that differ with the compiler.

use std::fs;
use std::path::PathBuf;

use gpupgo_tests::{Invocation, Mode, Output, Profile, Scratch, tools};

use crate::{assert_says, gpupgo, hip_flags, install, quietly, sample};

#[track_caller]
fn assert_prints(output: &Output, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.stdout.contains(phrase), "no `{phrase}` in\n{output}");
    }
}

/// An executable shell script. Another process writes it, lest a child of ours hold it open.
pub fn script(scratch: &Scratch, name: &str, body: &str) -> PathBuf {
    let text = scratch.write("script.txt", format!("#!/bin/sh\n{body}\n"));
    let path = scratch.path(name);
    Invocation::new("install").arg(text).arg(&path).succeed();
    path
}

#[test]
fn the_doctor_passes_a_sound_compiler_and_names_each_fault() {
    let scratch = Scratch::new("cli-doctor");
    let clang = tools::llvm("clang++");
    let sound = gpupgo(&scratch, "doctor").env("HIPCXX", &clang);
    let sound = quietly(sound.env("ROCM_PATH", tools::rocm()));
    let version = format!("has LLVM {}.", tools::llvm_major());
    assert_prints(&sound, &[&version, "ok      --generate", "ok      HIP"]);

    let clang = clang.display();
    let without_plugin =
        "for a; do shift; case $a in *fpass-plugin*) ;; *) set -- \"$@\" \"$a\";; esac; done";
    for (body, finding) in [
        ("echo 'g++ 12.2.0'", "is not clang"),
        ("echo 'AMD clang version 18.0.0git'", "19 to 24, not 18.0"),
        ("echo 'clang version 20.1.0'", "does not load the plugin"),
        (
            &format!("exec {clang} \"$@\" -mllvm=-none"),
            "even without gpupgo",
        ),
        (
            &format!("{without_plugin}; exec {clang} \"$@\""),
            "PROBLEM --coverage",
        ),
        (
            &format!("GPUPGO_OPTIONS=fast exec {clang} \"$@\""),
            "unknown option 'fast'",
        ),
    ] {
        let compiler = script(&scratch, "my-clang", body);
        let output = gpupgo(&scratch, "doctor").arg(compiler).fail();
        assert_prints(&output, &[finding]);
        assert_says(&output, &["found 1 problem"]);
    }
    let no_tool = gpupgo(&scratch, "doctor absent-clang").env("LLVM_PROFDATA", "/absent");
    assert_prints(
        &no_tool.fail(),
        &["PROBLEM compiler", "PROBLEM llvm-profdata"],
    );
}

#[test]
fn the_doctor_looks_into_a_program_and_does_not_run_it() {
    let scratch = Scratch::new("cli-doctor-file");
    let doctor = gpupgo(&scratch, "doctor app");
    sample().ours(Mode::Coverage).link(&scratch.path("app"));
    let mapped = "gfx1100 has counters and a source mapping";
    assert_prints(&quietly(doctor.clone()), &[mapped]);
    sample().link(&scratch.path("app"));
    assert_prints(&doctor.fail(), &["PROBLEM GPU code", "without the plugin"]);
    fs::remove_file(scratch.path("app")).unwrap();
    script(&scratch, "app", "touch ran");
    assert_prints(&doctor.fail(), &["PROBLEM GPU code"]);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn build_plugin_refuses_what_it_cannot_build_and_replaces_nothing() {
    let scratch = Scratch::new("cli-build-plugin");
    let command = install(&scratch.path("prefix"));
    let library = scratch.path("prefix/lib/libgpupgo_llvm22.so");
    let before = fs::read(&library).unwrap();
    fs::create_dir_all(scratch.path("include/llvm/Passes")).unwrap();
    scratch.write("include/llvm/Passes/PassBuilder.h", "");
    for (version, include, cause) in [
        ("25.1.0", "include", "19 to 24, not 25.1"),
        ("hello", "include", "is not an llvm-config"),
        ("22.1.0", "absent", "headers are not in absent"),
        ("22.1.0", "include", "cannot compile the shim"),
    ] {
        let answers = format!("--version) echo {version};; --includedir) echo {include};;");
        let config = script(&scratch, "config", &format!("case $1 in {answers} esac"));
        let build = Invocation::new(&command).arg("build-plugin").arg(config);
        assert_says(&build.current_dir(scratch.dir()).fail(), &[cause]);
    }
    assert_eq!(fs::read(&library).unwrap(), before);
}

/// What hipcc does with its variables: it appends them to a line for the shell.
#[test]
fn hipccs_variables_keep_the_users_flags_and_can_be_set_again() {
    let scratch = Scratch::new("cli-hipcc");
    let command = install(&scratch.path("a prefix"));
    let steps = r#"
        eval "$("$GPUPGO" flags --generate --hipcc)"
        eval "$("$GPUPGO" flags --coverage --hipcc)"
        echo "$HIPCC_COMPILE_FLAGS_APPEND"
        eval '"$@"' "$HIPCC_COMPILE_FLAGS_APPEND $HIPCC_LINK_FLAGS_APPEND""#;
    let build = Invocation::new("sh")
        .args(["-ec", steps, "sh"])
        .arg(tools::llvm("clang++"))
        .args(hip_flags())
        .args(["cli/main.hip", "cli/other.hip"].map(tools::program))
        .args(crate::compile::hip_library())
        .args(["-o", "app"])
        .env("GPUPGO", command)
        .env("HIPCC_COMPILE_FLAGS_APPEND", "-DMINE");
    let flags = quietly(build.current_dir(scratch.dir())).stdout;
    assert!(flags.starts_with("-DMINE "), "{flags}");
    assert_eq!(flags.matches("-fpass-plugin").count(), 1, "{flags}");
    crate::compile::assert_counts_by_itself(&scratch);
}

/// The profiles are merged by LLVM 22 if it can read them, whichever compiler takes them.
#[test]
fn a_profile_goes_back_into_the_compiler_that_made_it() {
    let scratch = Scratch::new("cli-round-trip");
    let cc = |mode: &str| {
        let line = gpupgo(&scratch, &format!("cc {mode} --")).arg(tools::llvm("clang++"));
        line.args(["-O2", "-Werror"]).args(hip_flags())
    };
    let profile = |mode: &str| {
        let sources = ["cli/main.hip", "cli/other.hip"].map(tools::program);
        let link = cc(mode).args(sources).args(crate::compile::hip_library());
        quietly(link.args(["-o", "app"]));
        quietly(gpupgo(
            &scratch,
            &format!("run --sim gfx1100 --out raw{mode} -- ./app"),
        ));
        let merge = gpupgo(&scratch, &format!("merge raw{mode} -o merged"));
        (merge.env("LLVM_PROFDATA", "")).env("PATH", tools::setting("LLVM_BIN"))
    };
    let device_ir = "--offload-device-only -S -emit-llvm -o -".split(' ');
    let rebuild = cc("--use merged").args(device_ir);
    let rebuild = rebuild.arg(tools::program("cli/other.hip"));
    let entered_by_seven = ["\"function_entry_count\", i64 7}"];

    profile("--generate").succeed();
    assert_prints(&quietly(rebuild.clone()), &entered_by_seven);

    let merge = profile("--coverage");
    merge.succeed();
    if tools::llvm_major() < 22 {
        let own = tools::llvm("llvm-profdata");
        assert_says(&rebuild.fail(), &["has format 13", "LLVM_PROFDATA="]);
        merge.env("LLVM_PROFDATA", own).succeed();
    }
    assert_prints(&quietly(rebuild), &entered_by_seven);
}

#[test]
fn a_plugin_that_is_named_twice_counts_once() {
    let scratch = Scratch::new("cli-plugin-twice");
    let again = format!("-fpass-plugin={}", tools::product("libgpupgo.so").display());
    let program = sample().ours(Mode::Coverage).flag(again);
    let outcome = program.link(&scratch.path("app")).run().succeed();
    let counts = [7, 7 * 1001];
    assert_eq!(outcome.profile("gfx1100").counts("long_loop"), counts);
}

#[test]
fn use_refuses_a_compiler_that_would_miscompile_without_the_plugin() {
    let scratch = Scratch::new("cli-use-unserved");
    fs::create_dir(scratch.path("merged")).unwrap();
    let text = scratch.write("text", ":ir\nf\n0\n1\n1\n");
    Profile::merge(&[text], &scratch.path("merged/host.profdata"));
    let flags = |version: &str| {
        let compiler = script(
            &scratch,
            "my-clang",
            &format!("echo clang version {version}"),
        );
        gpupgo(&scratch, "flags --use merged --compiler").arg(compiler)
    };
    assert_says(&flags("22.0.0git").fail(), &["does not load", "miscompile"]);
    let newer = flags("25.1.0").succeed();
    assert_says(&newer, &["no wave data"]);
    assert_prints(&newer, &["-fprofile-use="]);
}

/// ROCm 7.2 has a snapshot of 22, which the installed library for 22 does not serve.
#[test]
fn cc_ends_with_the_reason_for_which_the_plugin_refuses_a_compiler() {
    let scratch = Scratch::new("cli-cc-unserved");
    let body = r#"case $1 in
        --version) echo "AMD clang version 22.0.0git"; echo "InstalledDir: $PWD" ;;
        *) printf 'gpupgo: error: no headers\nerror: unable to load plugin\n' >&2; exit 1 ;;
    esac"#;
    script(&scratch, "clang", body);
    let refusal = gpupgo(&scratch, "cc --coverage -- ./clang -c a.hip").fail();
    let expected = "gpupgo: error: ./clang cannot be used: no headers\n";
    assert_eq!(refusal.stderr, expected);
}

/// Some of ROCm's releases have none. The host's names are compressed, and the GPU's are not.
#[test]
fn raw_profiles_are_reported_without_llvm_profdata_as_they_are_with_it() {
    let scratch = Scratch::new("cli-no-profdata");
    let build = sample().through_cc(["--coverage"]).flag("-fcoverage-mcdc");
    build.link(&scratch.path("app"));
    for _ in 0..2 {
        gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app").succeed();
    }
    gpupgo(&scratch, "merge raw -o merged").succeed();
    let with = quietly(gpupgo(&scratch, "report merged --format lcov"));
    assert!(with.stdout.contains(&format!(",{}\n", 2 * 7 * 1001)));
    let without = gpupgo(&scratch, "report raw --format lcov").env("LLVM_PROFDATA", "/absent");
    quietly(without).assert_prints_as(&with);
}
