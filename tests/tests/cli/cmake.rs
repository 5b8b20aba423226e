//! gpupgo in a user's build: the CMake package, the launcher, help and completions.

use std::fs;

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::{assert_says, file_names, gpupgo, quietly};

fn cmake(scratch: &Scratch) -> Invocation {
    Invocation::new(tools::setting("CMAKE")).current_dir(scratch.dir())
}

fn configure(scratch: &Scratch) -> Invocation {
    let (clang, rocm) = (tools::llvm("clang++"), tools::rocm());
    // Set-up's HIP needs a newer C++ library than the system's, which Debian's clang links with.
    let lenient =
        "--start-no-unused-arguments -Wl,--allow-shlib-undefined --end-no-unused-arguments";
    cmake(scratch)
        .args(["-B", ".", "-DCMAKE_HIP_ARCHITECTURES=gfx1100", "-S"])
        .arg(tools::program("cmake"))
        .args(["CXX", "HIP"].map(|it| format!("-DCMAKE_{it}_COMPILER={}", clang.display())))
        .arg(format!("-DCMAKE_BUILD_RPATH={}/lib", rocm.display()))
        .arg(format!("-DCMAKE_HIP_COMPILER_ROCM_ROOT={}", rocm.display()))
        .arg(format!(
            "-DCMAKE_HIP_FLAGS=--rocm-path={} {lenient}",
            rocm.display()
        ))
}

fn build_and_test(scratch: &Scratch) {
    cmake(scratch).args(["--build", "."]).succeed();
    let _ = fs::remove_dir_all(scratch.path("raw"));
    let ctest = tools::setting("CMAKE").trim_end_matches("cmake").to_owned() + "ctest";
    let tested = quietly(gpupgo(scratch, "run --sim gfx1100 --out raw --").arg(ctest));
    assert!(tested.stdout.contains("100% tests passed"), "{tested}");
}

/// Both tests launch `long_loop`, and one `every_fourth`.
fn assert_covered(report: &str) {
    for (count, mark) in [
        (2 * 7 * 1001, "// loop"),
        (25, "// fourth"),
        (2, "(long_loop, 1, 7, 1001); }"),
    ] {
        let row = report.lines().find(|row| row.ends_with(mark));
        let found = row.and_then(|row| row.split('|').nth(1)?.trim().parse().ok());
        assert_eq!(found, Some(count), "{mark}\n{report}");
    }
}

#[test]
fn an_installed_package_instruments_a_project() {
    let scratch = Scratch::new("cli-cmake");
    Invocation::new("make")
        .args(["--assume-old=build", "install", "PREFIX=/opt/tools"])
        .arg(format!("DESTDIR={}", scratch.path("staged").display()))
        .arg(format!("PRODUCTS={}", tools::products_dir().display()))
        .current_dir(tools::root())
        .succeed();
    let prefix = scratch.path("moved here");
    fs::rename(scratch.path("staged/opt/tools"), &prefix).unwrap();
    assert_eq!(file_names(&prefix), ["bin", "include", "lib", "share"]);
    let version = fs::read_to_string(prefix.join("lib/cmake/gpupgo/gpupgoConfigVersion.cmake"));
    assert!(
        version
            .unwrap()
            .contains(&format!(" {})", env!("CARGO_PKG_VERSION")))
    );

    let with = |mode: &str| {
        let prefix = format!("-DCMAKE_PREFIX_PATH={}", prefix.display());
        configure(&scratch).args([prefix, format!("-DMODE={mode}")])
    };
    quietly(with("MCDC"));
    build_and_test(&scratch);
    quietly(cmake(&scratch).args(["--build", ".", "--target", "coverage"]));
    assert_covered(&fs::read_to_string(scratch.path("report.txt")).unwrap());

    // A new profile must rebuild the code, and an old one must not.
    let optimise = format!("USE;{}", scratch.path("merged").display());
    gpupgo(&scratch, "merge raw -o merged").succeed();
    build_and_test(&scratch);
    quietly(with(&optimise));
    let rebuilds = || {
        let built = quietly(cmake(&scratch).args(["--build", ".", "--target", "static"]));
        built.stdout.contains("Building HIP")
    };
    assert!(rebuilds() && !rebuilds());
    fs::rename(scratch.path("merged"), scratch.path("earlier")).unwrap();
    gpupgo(&scratch, "merge raw earlier -o merged").succeed();
    assert!(rebuilds());

    assert_says(
        &with("COVERGE").fail(),
        &["COVERGE is neither a target nor a mode"],
    );
    assert_says(
        &with("COVERAGE;GENERATE").fail(),
        &["--coverage", "--generate"],
    );
}

#[test]
fn the_launcher_instruments_a_project_that_knows_nothing_of_it() {
    let scratch = Scratch::new("cli-cmake-launcher");
    let launcher = format!("{};cc;--coverage;--", tools::product("gpupgo").display());
    let link = quietly(gpupgo(&scratch, "flags --coverage --link")).stdout;
    configure(&scratch)
        .arg(format!("-DCMAKE_HIP_COMPILER_LAUNCHER={launcher}"))
        .env("LDFLAGS", link.trim())
        .succeed();
    build_and_test(&scratch);
    assert_covered(&quietly(gpupgo(&scratch, "report raw")).stdout);
}

#[test]
fn help_has_examples_and_bash_completes() {
    let scratch = Scratch::new("cli-help");
    for command in [
        "flags",
        "cc",
        "run",
        "merge",
        "report",
        "completions",
        "cmake-dir",
        "plugin-path",
    ] {
        let help = quietly(gpupgo(&scratch, command).arg("--help")).stdout;
        let (_, examples) = help.split_once("\nExample").unwrap();
        assert!(examples.contains(&format!("gpupgo {command}")), "{help}");
    }
    let directory = quietly(gpupgo(&scratch, "cmake-dir")).stdout;
    assert!(file_names(directory.trim().as_ref()).contains(&"gpupgoConfig.cmake".to_owned()));
    let plugin = quietly(gpupgo(&scratch, "plugin-path")).stdout;
    let built = tools::product("libgpupgo.so").canonicalize().unwrap();
    assert_eq!(plugin.trim(), built.to_str().unwrap());

    scratch.write(
        "completions",
        quietly(gpupgo(&scratch, "completions bash")).stdout,
    );
    let complete = "source completions; COMP_WORDS=(gpupgo report --format l); COMP_CWORD=3; \
                    _gpupgo gpupgo l --format; echo \"${COMPREPLY[@]}\"";
    let bash = Invocation::new("bash").args(["-c", complete]);
    assert_eq!(quietly(bash.current_dir(scratch.dir())).stdout, "lcov\n");
}
