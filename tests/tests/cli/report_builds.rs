//! `report` on several builds of one function.

use gpupgo_tests::{Build, Mode, Scratch, tools};

use crate::report::marked;
use crate::{gpupgo, quietly};

/// Builds `name` from `name.hip`, which starts with `text` and launches `kernel`.
fn build(scratch: &Scratch, name: &str, text: &str, threads: u32, rounds: u32) {
    let main = format!("int main() {{ LAUNCH(kernel, 1, {threads}, {rounds}); }}");
    let source = scratch.write(&format!("{name}.hip"), format!("{text}\n{main}\n"));
    let build = Build::new([source]).bare().ours(Mode::Coverage);
    build.flag("-fcoverage-mcdc").link(&scratch.path(name));
}

fn run(scratch: &Scratch, out: &str, name: &str) {
    gpupgo(
        scratch,
        &format!("run --sim gfx1100 --out {out} -- ./{name}"),
    )
    .succeed();
}

#[test]
fn every_build_of_a_function_is_counted_once() {
    let scratch = Scratch::new("cli-report-builds");
    let shared = tools::program("report/builds.hip");
    for (name, start, threads, rounds) in [
        ("loop", "#define LOOP\n", 5, 4),
        ("three", "", 10, 3),
        ("one", "", 100, 1),
    ] {
        let text = format!("{start}#define SCALE 2\n#include {shared:?}");
        build(&scratch, name, &text, threads, rounds);
        run(&scratch, "all", name);
    }
    for objects in ["", " --object one --object three --object loop"] {
        let report = format!("report all --side device{objects}");
        let text = quietly(gpupgo(&scratch, &report)).stdout;
        let expected = [("scaled", 10), ("loop", 5 * 4), ("branch", 10)];
        assert_eq!(marked(&text), expected, "{text}");
        assert!(text.contains(" 115 | __global__ void kernel("), "{text}");
        assert!(text.contains("MC/DC: 1 of 2"), "{text}");
    }

    run(&scratch, "part", "three");
    let report = "report part --side device --object loop --object three";
    let text = quietly(gpupgo(&scratch, report)).stdout;
    assert_eq!(marked(&text), [("scaled", 10), ("loop", 0), ("branch", 10)]);
}
