//! OpenMP's directives on the host, and a target region under LLVM's own `libomptarget`.

use std::fs;
use std::path::Path;

use gpupgo_tests::{Build, Invocation, Run, Scratch, tools};

#[test]
#[ignore = "needs libomptarget, which only Debian packages; `make test-openmp` runs it"]
fn a_bare_target_region_is_counted_and_reported() {
    let scratch = Scratch::new("openmp");
    let gpupgo = || Invocation::new(tools::product("gpupgo")).current_dir(scratch.dir());
    let offload = tools::setting("OFFLOAD_LIB");
    let llvm_lib = Path::new(&tools::setting("LLVM_BIN")).with_file_name("lib");
    // Debian's libomptarget knows LLVM's libomp by this name.
    std::os::unix::fs::symlink(llvm_lib.join("libomp.so"), scratch.path("libomp.so.5")).unwrap();
    let libraries = [Path::new(&offload), &llvm_lib, scratch.dir()];
    let libraries = std::env::join_paths(libraries).unwrap();

    for (mode, level, arch) in [
        ("--coverage", "-O2", "gfx942"),
        ("--coverage", "-O0", "gfx1100"),
        ("--generate", "-O2", "gfx1100"),
    ] {
        let name = format!("app{mode}{level}");
        gpupgo()
            .args(["cc", mode, "--"])
            .arg(tools::llvm("clang++"))
            .args([level, "-fopenmp", "-fopenmp-extensions", "-nogpulib"])
            .args([format!("--offload-arch={arch}"), format!("-L{offload}")])
            .arg(tools::program("runtime/openmp.cpp"))
            .args(["-o", &name])
            .succeed();
        let run = Run::new(&scratch.path(&name)).gpus(&[arch]);
        let run = run.env("OMP_TARGET_OFFLOAD", "mandatory");
        let outcome = run.env("LD_LIBRARY_PATH", &libraries).succeed();
        // Twice: 30 threads add 100, 70 add 1, and 70 add 1 + 2.
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("sum 6560\n", ""));

        let (threads, sevenths, rounds) = (2 * 210, 2 * 30, 2 * 70 * 3);
        let profile = outcome.profile(arch);
        if mode == "--generate" {
            let counts = profile.records.iter().flat_map(|record| &record.counts);
            let counts: Vec<u64> = counts.copied().collect();
            assert!(counts.contains(&sevenths), "{profile:?}");
            assert!(counts.contains(&threads), "{profile:?}");
            continue;
        }
        assert_eq!(profile.counts("_omp_outlined"), [threads, sevenths, rounds]);
        let report = gpupgo().arg("report").arg(&outcome.dir);
        let report = report.args(["--object", &name]).succeed();
        let row = report.stdout.lines().find(|row| row.contains("+= 100"));
        assert!(row.unwrap().contains(&format!(" {sevenths} |")), "{report}");
    }
}

#[test]
fn a_statement_under_a_directive_has_its_own_count_or_none() {
    let source = tools::program("report/directives.hip");
    let library = Path::new(&tools::setting("LLVM_BIN")).with_file_name("lib");
    let with_openmp = [
        "-fopenmp".into(),
        format!("-Wl,-rpath,{}", library.display()),
    ];
    // A line's comment, and its counts with and without OpenMP.
    let lines = [
        ("plain", ["1", "1"]),
        ("single", ["?", "1"]),
        ("shared", ["?", "97"]),
        ("orphaned single", ["?", "1"]),
        ("orphaned shared", ["?", "98"]),
        ("in a lambda", ["10", "5"]),
        ("in an unused lambda", ["0", "0"]),
        ("after a skipped directive", ["2", "1"]),
        ("beside its directive", ["?", "1"]),
        ("in a macro's loop", ["?", "100"]),
        ("under a macro", ["?", "1"]),
        ("beside a macro", ["?", "1"]),
        ("under a macro's argument", ["?", "1"]),
        ("after a macro's barrier", ["2", "1"]),
        ("after a macro's statement", ["2", "1"]),
        ("after an argument's statement", ["2", "1"]),
        ("in a macro's shared loop", ["?", "100"]),
        ("under a macro's branch", ["0", "0"]),
        ("beside a directive after a jump", ["?", "1"]),
        ("beside an attribute after a jump", ["?", "1"]),
        ("after them all", ["2", "1"]),
        ("first in a macro's block", ["?", "1"]),
        ("last in a macro's block", ["?", "1"]),
        ("after a macro's block", ["2", "1"]),
        ("before a written brace", ["?", "1"]),
        ("after a written brace", ["2", "1"]),
        ("ending in a system macro", ["?", "1"]),
        ("starting with a system macro", ["?", "1"]),
        ("a system macro's check", ["2", "1"]),
        ("under a system macro", ["?", "1"]),
        ("under a system macro's argument", ["?", "1"]),
        ("after a system macro's barrier", ["2", "1"]),
        ("under a system macro's branch", ["0", "0"]),
        ("of a system macro's type", ["2", "1"]),
        ("beside a system macro", ["?", "1"]),
        ("after the system macros", ["2", "1"]),
        ("in one line", ["?", "101"]),
        ("with macros", ["?", "100"]),
        ("in tasks", ["?", "100"]),
        ("a task's branch", ["?", "0"]),
        ("never", ["0", "0"]),
        ("each", ["?", "100"]),
        ("fourth", ["25", "25"]),
        ("unmapped", ["?", "0"]),
        ("after", ["7", "7"]),
    ];
    for (column, flags) in [&with_openmp[..], &[]].into_iter().enumerate() {
        let scratch = Scratch::new("openmp-directives");
        let build = Build::new([&source]).bare().through_cc(["--coverage"]);
        let program = build.flags(flags).link(&scratch.path("app"));
        let profiles = program.run().succeed().dir;
        let reporting = || {
            let report = Invocation::new(tools::product("gpupgo")).arg("report");
            report
                .arg(&profiles)
                .arg("--object")
                .arg(scratch.path("app"))
        };
        let report = reporting().succeed();
        let counts = lines.map(|(comment, _)| {
            let mut rows = report.stdout.lines();
            let row = rows.find(|row| row.ends_with(&format!("// {comment}")));
            row.unwrap().split('|').nth(1).unwrap().trim()
        });
        assert_eq!(counts, lines.map(|it| it.1[column]), "{report}");
        let mut rows = report.stdout.lines().skip_while(|it| !it.contains("% 4"));
        assert!(rows.nth(1).unwrap().ends_with("// fourth"), "{report}");
        let (listing, templates) =
            (report.stdout.split_once("| calls |")).unwrap_or((&report.stdout, ""));
        let rows_with = |text: &str, count| {
            let counts = text.lines().filter_map(|it| it.split('|').nth(1));
            counts.filter(|it| it.trim() == count).count()
        };
        // Every outlined function was called.
        assert_eq!(rows_with(templates, "0"), 0, "{report}");
        let [idle, unknown] = ["0", "?"].map(|count| rows_with(listing, count));
        let heading = report.stdout.lines().next().unwrap();
        let starts = heading.starts_with(&format!("{idle} lines did not run"));
        let ends = heading.ends_with(&format!("the count of {unknown} lines is unknown"));
        assert_eq!((starts, ends), (true, !flags.is_empty()), "{report}");
        let is_noted = report.stderr.contains("OpenMP directive");
        assert_eq!(is_noted, !flags.is_empty(), "{report}");

        let html = reporting().args(["--format", "html", "-o"]);
        html.arg(scratch.path("html")).succeed();
        let page = |name| fs::read_to_string(scratch.path("html").join(name)).unwrap();
        // Those are `__syncthreads`, `thread_index` and the unused lambda.
        assert!(page("index.html").contains(">all 3<"));
        let has_unknown_calls = page("functions.html").contains(">?<");
        assert_eq!(has_unknown_calls, !flags.is_empty());
    }
}
