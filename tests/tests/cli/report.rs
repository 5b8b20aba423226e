//! `report`.

use std::fs;

use gpupgo_tests::{Build, Mode, Output, Scratch};

use crate::{assert_says, gpupgo, quietly, sample};

/// The counts beside the sample's marked lines, for each architecture in turn.
fn marked(report: &str) -> Vec<(&str, u64)> {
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
fn each_architecture_has_its_own_counts_raw_or_merged() {
    let build = sample()
        .ours(Mode::Coverage)
        .arches(&["gfx1100", "gfx942:xnack-"]);
    let scratch = build_and_run("cli-report", build);
    let partial = gpupgo(&scratch, "report raw --object app").succeed();
    assert_says(&partial, &["code for gfx942, but no profile"]);

    run(&scratch, "gfx942");
    run(&scratch, "gfx942");
    let text = report(&scratch).stdout;
    let (first, second) = text.split_at(text.find("gfx942: ").unwrap());
    assert!(first.starts_with("gfx1100: "), "{text}");
    assert_eq!((marked(first), marked(second)), (expected(1), expected(2)));
    assert!(!text.contains("LAUNCH(every_fourth"), "{text}");

    gpupgo(&scratch, "merge raw -o merged").succeed();
    quietly(gpupgo(
        &scratch,
        "report merged --object app --object app --format text -o report",
    ));
    assert_eq!(fs::read_to_string(scratch.path("report")).unwrap(), text);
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
    let without = gpupgo(&scratch, "report raw --object app").succeed();
    assert_says(
        &without,
        &["left out", "long_loop(unsigned int*, unsigned int)"],
    );

    other.code_object(&scratch.path("bare"));
    let bundle = other
        .compiler()
        .arg("--offload-device-only")
        .current_dir(scratch.dir());
    bundle.clone().args(["-o", "bundle"]).succeed();
    for version in ["2", "3"] {
        let compressed = bundle.clone().args(["--offload-compress", "-o", version]);
        compressed
            .env("COMPRESSED_BUNDLE_FORMAT_VERSION", version)
            .succeed();
    }
    for object in ["libother.so", "bare", "bundle", "2", "3"] {
        let output = quietly(gpupgo(&scratch, "report raw --object app --object").arg(object));
        assert_eq!(marked(&output.stdout), expected(1), "{object}");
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
    refuse("raw --object absent", &["absent"]);
    refuse("raw --object /bin/sh", &["/bin/sh holds no GPU"]);
    scratch.write("script", "#!/bin/sh\n");
    refuse("raw --object script", &["script", "not an executable"]);
    scratch.write("cut", &fs::read(scratch.path("app")).unwrap()[..5000]);
    refuse("raw --object cut", &["cannot read the GPU code in cut"]);

    sample().link(&scratch.path("plain"));
    refuse("raw --object plain", &["plain", "without the plugin"]);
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
    assert_eq!(marked(&output.stdout), expected(1)[2..]);
}

#[test]
fn damaged_code_is_refused_by_file_and_field() {
    let scratch = build_and_run("cli-report-damaged", sample().ours(Mode::Coverage));
    let other = Build::new(["cli/other.hip"]).bare().ours(Mode::Coverage);
    let bare = fs::read(other.code_object(&scratch.path("bare"))).unwrap();
    let bundle = |flags: &[&str]| {
        let compiler = other.compiler().args(["--offload-device-only", "-o"]);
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
