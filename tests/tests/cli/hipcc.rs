//! hipcc, and HIP's own CMake package.

use std::env;
use std::path::PathBuf;

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compile::{assert_counts_by_itself, hip_library};
use crate::compilers::script;
use crate::{gpupgo, hip_flags, quietly};

/// The real one under `make test-newest-rocm`. Set-up's usual ROCm has none.
fn hipcc(scratch: &Scratch) -> PathBuf {
    let clang = tools::llvm("clang++").display().to_string();
    let appended = "$HIPCC_COMPILE_FLAGS_APPEND $HIPCC_LINK_FLAGS_APPEND";
    let stand_in = || {
        script(
            scratch,
            "hipcc",
            &format!("exec '{clang}' \"$@\" {appended}"),
        )
    };
    env::var_os("HIPCC_UNDER_TEST").map_or_else(stand_in, PathBuf::from)
}

fn build_sample(scratch: &Scratch, compiler: Invocation) {
    let sources = ["cli/main.hip", "cli/other.hip"].map(tools::program);
    let build = compiler.args(hip_flags()).args(sources).args(hip_library());
    quietly(build.args(["-o", "app"]).current_dir(scratch.dir()));
}

#[test]
fn it_counts_under_cc() {
    let scratch = Scratch::new("cli-hipcc-cc");
    let cc = gpupgo(&scratch, "cc --coverage --").arg(hipcc(&scratch));
    build_sample(&scratch, cc.arg("-fgpu-rdc"));
    assert_counts_by_itself(&scratch);
}

#[test]
fn it_counts_by_its_variables() {
    let scratch = Scratch::new("cli-hipcc-variables");
    let steps = r#"eval "$("$0" flags --coverage --hipcc --compiler "$1")"; "$@""#;
    let shell = Invocation::new("sh").args(["-ec", steps]);
    let shell = shell.arg(tools::product("gpupgo")).arg(hipcc(&scratch));
    build_sample(&scratch, shell);
    assert_counts_by_itself(&scratch);
}

#[test]
fn a_project_that_finds_hips_package_counts_and_is_cached() {
    let scratch = Scratch::new("cli-hip-package");
    let start = |program| {
        let invocation = Invocation::new(tools::setting(program)).current_dir(scratch.dir());
        invocation.env("CCACHE_DIR", scratch.path("store"))
    };
    let prefixes = [tools::rocm(), tools::products_dir().join("cmake")];
    let prefixes = prefixes.map(|it| it.display().to_string()).join(";");
    start("CMAKE")
        .args(["-B", ".", "-DGPU_TARGETS=gfx1100", "-S"])
        .arg(tools::program("cmake/hip_package"))
        .arg(format!("-DCMAKE_PREFIX_PATH={prefixes}"))
        .env("CXX", hipcc(&scratch))
        .env("CMAKE_CXX_COMPILER_LAUNCHER", tools::setting("CCACHE"))
        .succeed();
    for _ in 0..2 {
        let build = start("CMAKE").args(["--build", ".", "--clean-first"]);
        build.succeed();
    }
    assert_counts_by_itself(&scratch);
    let statistics = start("CCACHE").arg("--print-stats").succeed().stdout;
    assert!(statistics.contains("direct_cache_hit\t2\n"), "{statistics}");
}

/// HIP 6.3 knows neither gfx950 nor the newest format of compressed bundles.
#[test]
fn the_newest_processor_and_bundle_that_hip_loads_are_reported() {
    let scratch = Scratch::new("cli-hipcc-newest");
    let is_new = tools::hip_major() >= 7;
    let (arch, format) = if is_new {
        ("gfx950", "3")
    } else {
        ("gfx942", "2")
    };
    let cc = gpupgo(&scratch, "cc --coverage --").arg(hipcc(&scratch));
    let cc = cc.args([&format!("--offload-arch={arch}"), "--offload-compress"]);
    build_sample(&scratch, cc.env("COMPRESSED_BUNDLE_FORMAT_VERSION", format));
    quietly(gpupgo(
        &scratch,
        &format!("run --sim {arch} --out raw -- ./app"),
    ));
    let report = quietly(gpupgo(&scratch, &format!("report raw --side {arch}"))).stdout;
    let row = report.lines().find(|row| row.ends_with("// loop"));
    assert!(
        row.is_some_and(|row| row.contains(&format!(" {} |", 7 * 1001))),
        "{report}"
    );
}
