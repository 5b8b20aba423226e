//! `report`.

use std::fs;

use gpupgo_tests::{Build, Invocation, Mode, Output, Scratch, tools};

use crate::{assert_says, file_names, gpupgo, quietly, sample};

/// The counts beside the sample's marked lines.
pub fn marked(report: &str) -> Vec<(&str, u64)> {
    let mut counts = Vec::new();
    for row in report.lines() {
        if let [_, count, source] = row.splitn(3, '|').collect::<Vec<_>>()[..]
            && let Some((_, mark)) = source.split_once("; // ")
        {
            counts.push((mark, count.trim().parse().unwrap()));
        }
    }
    counts
}

fn expected(runs: u64) -> Vec<(&'static str, u64)> {
    let once = [
        ("fourth", 25),
        ("never", 0),
        ("loop", 7 * 1001),
        ("twice", 25 + 7),
        ("other", 7),
    ];
    once.map(|(mark, count)| (mark, runs * count)).into()
}

fn run(scratch: &Scratch, arch: &str) {
    gpupgo(scratch, &format!("run --sim {arch} --out raw -- ./app")).succeed();
}

fn build_and_run(name: &str, build: Build) -> Scratch {
    let scratch = Scratch::new(name);
    build.link(&scratch.path("app"));
    run(&scratch, "gfx1100");
    scratch
}

fn report(scratch: &Scratch) -> Output {
    quietly(gpupgo(scratch, "report raw --object app"))
}

#[test]
fn architectures_are_summed_or_shown_alone_raw_or_merged() {
    let build = sample()
        .ours(Mode::Coverage)
        .arches(&["gfx1100", "gfx942:xnack-"]);
    let scratch = build_and_run("cli-report", build);
    let partial = gpupgo(&scratch, "report raw").succeed();
    assert_says(&partial, &["code for gfx942, but no profile"]);
    let absent = gpupgo(&scratch, "report raw --side gfx942").fail();
    assert_says(&absent, &["no profile of gfx942, only of gfx1100, host"]);

    run(&scratch, "gfx942");
    run(&scratch, "gfx942");
    for (side, runs) in [("gfx1100", 1), ("gfx942", 2), ("device", 3)] {
        let text = quietly(gpupgo(&scratch, "report raw --side").arg(side)).stdout;
        assert_eq!(marked(&text), expected(runs), "{side}");
        assert!(!text.contains("LAUNCH(every_fourth"), "{text}");
    }
    let text = report(&scratch).stdout;
    assert_eq!(marked(&text), expected(3));
    assert!(text.contains("|     3 |   LAUNCH(every_fourth"), "{text}");

    assert_eq!(quietly(gpupgo(&scratch, "report raw -o -")).stdout, text);
    gpupgo(&scratch, "merge raw -o merged").succeed();
    for objects in ["", "--object app --object ./app ", "--object . "] {
        let command = format!("report merged {objects}--format text -o new/report");
        quietly(gpupgo(&scratch, &command));
        let written = fs::read_to_string(scratch.path("new/report")).unwrap();
        assert_eq!(written, text, "{command}");
    }
}

#[test]
fn code_is_found_under_either_driver_with_and_without_rdc() {
    for driver in ["--no-offload-new-driver", "--offload-new-driver"] {
        for rdc in ["-fno-gpu-rdc", "-fgpu-rdc"] {
            let build = sample().ours(Mode::Coverage).flags([driver, rdc]);
            let scratch = build_and_run("cli-report-drivers", build);
            assert_eq!(
                marked(&report(&scratch).stdout),
                expected(1),
                "{driver} {rdc}"
            );
        }
    }
}

#[test]
fn code_is_found_in_libraries_bundles_and_bare_files() {
    let scratch = Scratch::new("cli-report-containers");
    let part = |source: &str| Build::new([source]).bare().ours(Mode::Coverage);
    let other = part("cli/other.hip");
    let library = other
        .clone()
        .shared()
        .link(&scratch.path("libother.so"))
        .path;
    part("cli/main.hip")
        .link_arg(library)
        .link(&scratch.path("app"));
    run(&scratch, "gfx1100");
    let found = quietly(gpupgo(&scratch, "report raw"));
    assert_eq!(marked(&found.stdout), expected(1));
    let without = gpupgo(&scratch, "report raw --object app").succeed();
    assert_says(
        &without,
        &["left out", "long_loop(unsigned int*, unsigned int)"],
    );

    other.code_object(&scratch.path("bare"));
    let bundle = other.device_compiler().current_dir(scratch.dir());
    bundle.clone().args(["-o", "bundle"]).succeed();
    for version in ["2", "3"] {
        let compressed = bundle.clone().args(["--offload-compress", "-o", version]);
        compressed
            .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
            .succeed();
    }
    let compressed = other.clone().flag("--offload-compress");
    compressed.object(&scratch.path("other.o"));
    other.rdc().object(&scratch.path("rdc.o"));
    for words in [
        "rcs libother.a other.o",
        "rcsT thin.a other.o",
        "rcs rdc.a rdc.o",
    ] {
        let archiver = Invocation::new("ar").args(words.split(' '));
        archiver.current_dir(scratch.dir()).succeed();
    }

    let whole = quietly(gpupgo(
        &scratch,
        "report raw --object app --object libother.a",
    ));
    assert_eq!(whole.stdout, found.stdout);
    let with =
        |object| gpupgo(&scratch, "report raw --side device --object app --object").arg(object);
    for object in [
        "libother.so",
        "thin.a",
        "other.o",
        "bare",
        "bundle",
        "2",
        "3",
    ] {
        let output = quietly(with(object));
        assert_eq!(marked(&output.stdout), expected(1), "{object}");
    }
    assert_says(
        &with("rdc.a").fail(),
        &["rdc.a", "-fgpu-rdc", "linked into"],
    );
}

/// An archive as ROCm's packaging writes it, with `code` as the one bundle of `bin/app`.
fn kpack(code: &[u8], compressed: bool) -> Vec<u8> {
    let text = |text: &str| [&[0xa0 + text.len() as u8], text.as_bytes()].concat();
    let size = code.len() as u32;
    let (body, scheme) = if compressed {
        // A zstd frame with one raw block.
        let block = &(size << 3 | 1).to_le_bytes()[..3];
        let frame = [
            b"\x28\xb5\x2f\xfd\xa0",
            &size.to_le_bytes()[..],
            block,
            code,
        ]
        .concat();
        let counts = [1, frame.len() as u32].map(u32::to_le_bytes).concat();
        let scheme = [text("zstd-per-kernel"), text("zstd_offset"), vec![16]];
        ([counts, frame].concat(), scheme.concat())
    } else {
        let blob = [
            text("offset"),
            vec![16],
            text("size"),
            vec![0xce],
            size.to_be_bytes().into(),
        ];
        let scheme = [text("none"), text("blobs"), vec![0x91, 0x82], blob.concat()];
        (code.to_vec(), scheme.concat())
    };
    let entry = |binary, ordinal| {
        let entry = [text(binary), text("gfx1100"), text("ordinal")].join(&0x81);
        [entry, vec![ordinal]].concat()
    };
    let index = [
        vec![0x83],
        text("toc"),
        vec![0x82],
        entry("bin/app#0", 0),
        entry("bin/application#0", 9),
        text("compression_scheme"),
        scheme,
    ];
    let offset = (16 + body.len() as u64).to_le_bytes();
    [&b"KPAK\x01\0\0\0"[..], &offset, &body, &index.concat()].concat()
}

#[test]
fn code_that_was_moved_to_a_kpack_archive_is_followed() {
    let scratch = Scratch::new("cli-report-kpack");
    let build = sample().ours(Mode::Coverage).rdc();
    let program = build.link(&scratch.path("app"));
    run(&scratch, "gfx1100");
    let whole = report(&scratch).stdout;
    let code = fs::read(&program.code_objects("gfx1100")[0]).unwrap();

    let reference =
        b"\x82\xabkernel_name\xa7bin/app\xb2kpack_search_paths\x91\xb1k_@GFXARCH@.kpack";
    scratch.write("reference", reference);
    scratch.write("zeros", [0; 64]);
    Invocation::new(tools::llvm("llvm-objcopy"))
        .args([
            "--add-section=.rocm_kpack_ref=reference",
            "--update-section=.hip_fatbin=zeros",
            "app",
        ])
        .current_dir(scratch.dir())
        .succeed();
    let command = gpupgo(&scratch, "report raw --object app");
    assert_says(&command.fail(), &["moved to a .kpack", "k_@GFXARCH@.kpack"]);

    for compressed in [false, true] {
        scratch.write("k_gfx1100.kpack", kpack(&code, compressed));
        assert_eq!(report(&scratch).stdout, whole);
    }
    scratch.write("k_gfx1100.kpack", &kpack(&code, true)[..999]);
    assert_says(&command.fail(), &["k_gfx1100.kpack", "cut short"]);
    let elsewhere = scratch.write("elsewhere", kpack(&code, true));
    assert_eq!(
        quietly(command.env("ROCM_KPACK_PATH", elsewhere)).stdout,
        whole
    );
}

#[test]
fn modules_and_libraries_that_are_gone_by_the_exit_need_no_object() {
    let scratch = Scratch::new("cli-report-unloaded");
    let part = |source: &str| Build::new([source]).bare().ours(Mode::Coverage);
    part("report/loader.hip")
        .flag("-DMODULE")
        .code_object(&scratch.path("module.co"));
    part("report/loader.hip")
        .flag(format!("-I{}", scratch.dir().display()))
        .link(&scratch.path("app"));
    part("cli/other.hip")
        .shared()
        .link(&scratch.path("libother.so"));
    run(&scratch, "gfx1100");
    let text = quietly(gpupgo(&scratch, "report raw")).stdout;
    let expected = [
        ("loop", 7 * 1001),
        ("twice", 7),
        ("other", 7),
        ("module", 3 * 20),
    ];
    assert_eq!(marked(&text), expected);
    assert!(text.contains("1 | void launch_other()"), "{text}");

    fs::remove_file(scratch.path("module.co")).unwrap();
    for how in ["array", "heap"] {
        let run = format!("run --sim gfx1100 --out {how} -- ./app {how}");
        gpupgo(&scratch, &run).succeed();
        // The code of the program and the library is not kept.
        let kept = file_names(&scratch.path(&format!("{how}/.binaries")));
        assert_eq!(kept.iter().filter(|it| it.ends_with(".module")).count(), 1);
        gpupgo(&scratch, &format!("merge {how} -o {how}.merged")).succeed();
        for directory in [how, &format!("{how}.merged")] {
            let report = quietly(gpupgo(&scratch, "report").arg(directory));
            assert_eq!(marked(&report.stdout), expected, "{directory}");
        }
    }
}

#[test]
fn counts_without_a_mapping_are_listed_by_function() {
    for mode in [Mode::Generate, Mode::FrontEnd] {
        let scratch = build_and_run("cli-report-functions", sample().ours(mode));
        for command in ["report raw", "report raw --object app"] {
            let output = gpupgo(&scratch, command).succeed();
            assert_says(&output, &["no source"]);
            let hottest = output.stdout.lines().nth(2).unwrap().trim();
            assert!(
                hottest.starts_with("7007 | long_loop(unsigned int*, "),
                "{output}"
            );
        }
        for option in ["--format=lcov", "--fail-under-lines=0"] {
            let output = gpupgo(&scratch, "report raw").arg(option).fail();
            assert_says(&output, &["build with `gpupgo cc --coverage`"]);
        }
    }
}

#[test]
fn a_report_with_nothing_to_show_is_an_error_that_names_the_cause() {
    let scratch = build_and_run("cli-report-errors", sample().ours(Mode::Coverage));
    let refuse = |arguments: &str, phrases: &[&str]| {
        let output = gpupgo(&scratch, &format!("report {arguments}")).fail();
        assert_eq!(output.stdout, "");
        assert_says(&output, phrases);
    };
    refuse(". --object app", &["no profiles"]);
    refuse("absent", &["absent does not exist", "run --out absent"]);
    refuse("raw --format html -o -", &["is a folder"]);
    refuse("raw --object absent", &["absent"]);
    refuse("raw --object /bin/sh", &["/bin/sh holds no GPU"]);
    scratch.write("script", "#!/bin/sh\n");
    refuse("raw --object script", &["script", "not an executable"]);
    scratch.write("cut", &fs::read(scratch.path("app")).unwrap()[..5000]);
    refuse("raw --object cut", &["cannot read the GPU code in cut"]);

    sample().link(&scratch.path("plain"));
    refuse("raw --object plain", &["plain", "without the plugin"]);
    // From 23 on, such a program links only with a device library that most toolchains lack.
    if tools::llvm_major() < 23 {
        let stock = sample()
            .flags(Mode::Coverage.flags())
            .flag("-mllvm=-disable-vp");
        stock.link(&scratch.path("stock"));
        gpupgo(&scratch, "run --sim gfx1100 --out of-stock -- ./stock").succeed();
        refuse("of-stock", &["stock were built without the plugin"]);
    }
    refuse("raw --divergence", &["no wave data", "--divergence"]);
    refuse("raw --ignore-filename-regex .", &["leaves out every"]);
    let other = Build::new(["cli/other.hip"]).bare().ours(Mode::Coverage);
    other.arch("gfx942").code_object(&scratch.path("gfx942.co"));
    refuse(
        "raw --object gfx942.co",
        &["profile of gfx1100, but no --object"],
    );
    let unrelated = scratch.write(
        "unrelated.hip",
        "#include \"gpu.h\"\n__global__ void k() {}\n",
    );
    let unrelated = Build::new([unrelated]).bare().ours(Mode::Coverage);
    unrelated.code_object(&scratch.path("unrelated.co"));
    refuse("raw --object unrelated.co", &["is not of unrelated.co"]);

    gpupgo(&scratch, "run --sim gfx1100 --out idle -- ./app idle").succeed();
    refuse("idle --object app", &["kernel"]);
}

#[test]
fn counts_from_another_build_are_named() {
    let scratch = build_and_run("cli-report-stale", sample().ours(Mode::Coverage));
    sample()
        .ours(Mode::Coverage)
        .flag("-DCHANGED")
        .link(&scratch.path("app"));
    let output = gpupgo(&scratch, "report raw --object app").succeed();
    assert_says(&output, &["another build", "1 function: every_fourth("]);
    let edited = [("fourth", 0), ("never", 0)];
    assert_eq!(
        marked(&output.stdout),
        [&edited, &expected(1)[2..]].concat()
    );
}

#[test]
fn damaged_code_is_refused_by_file_and_field() {
    let scratch = build_and_run("cli-report-damaged", sample().ours(Mode::Coverage));
    let other = Build::new(["cli/other.hip"]).bare().ours(Mode::Coverage);
    let bare = fs::read(other.code_object(&scratch.path("bare"))).unwrap();
    let bundle = |flags: &[&str]| {
        let compiler = other.device_compiler().arg("-o");
        compiler.arg(scratch.path("bundle")).args(flags).succeed();
        fs::read(scratch.path("bundle")).unwrap()
    };
    let (plain, packed) = (bundle(&[]), bundle(&["--offload-compress"]));
    let patched = |bytes: &[u8], at: usize, patch: &[u8]| {
        [&bytes[..at], patch, &bytes[at + patch.len()..]].concat()
    };
    for (bytes, field) in [
        (bare[..bare.len() / 2].to_vec(), "section header"),
        (patched(&bare, 40, &[0xff; 8]), "section header"),
        (plain[..plain.len() / 2].to_vec(), "Code Object Size: needs"),
        (patched(&plain, 32, &[0xff; 8]), "Code Object Offset: needs"),
        (
            packed[..packed.len() / 2].to_vec(),
            "Total File Size: needs",
        ),
        (patched(&packed, 4, &[9]), "Version: 9"),
        (patched(&packed, 6, &[9]), "Method: 9"),
        (patched(&packed, 32, &[0xff; 64]), "Compressed Data"),
    ] {
        scratch.write("damaged", bytes);
        let output = gpupgo(&scratch, "report raw --object app --object damaged").fail();
        assert_says(&output, &["cannot read the GPU code in damaged", field]);
    }
}
