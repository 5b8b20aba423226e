//! The HTML report of a generated library with thousands of long names, in a browser.

use std::fs;

use gpupgo_tests::{Build, Mode, Scratch};
use serde_json::{Value, json};

use crate::report_pages::inspect;
use crate::{assert_says, gpupgo};

const LONG: &str = "a_configuration_with_one_of_those_names_that_go_on_and_on";
const TEST: &str = "<img src=x onerror=alert(1)>";

/// Lines 1 to 8. After many empty ones, `LATER` has lines 201 and on.
const TEMPLATE: &str = "\
template <class, class> struct LONG;
using config = LONG<LONG<int, char>, LONG<LONG<float, double>, long>>;
template <class Config, int n> void step(unsigned *out) {
  if (n % 2)
    *out += 1;
  else
    *out += 2;
}
";

const LATER: &str = "\
__host__ __device__ int both(int value) {
  if (value > 0 && value < 100)
    return 1;
  if (value == -5)
    return 2;
  return 3;
}
template <class T> __global__ void untested(T *out) { *out = 1; }
";

/// It calls the first 1,500 of `step`'s 2,000 instantiations. They are the host's, which
/// compiles them far faster.
fn main_file() -> String {
    let calls = |numbers: std::ops::Range<u32>| {
        String::from_iter(numbers.map(|n| format!("step<config, {n}>(out);\n")))
    };
    format!(
        "#include \"gpu.h\"\n#include \"lib/tested/kernels.h\"\n#include \"lib/tested/gone.h\"\n\
         __global__ void kernel(unsigned *out) {{ *out = both(gone()); }}\n\
         int main() {{\nLAUNCH(kernel, 1, 1);\nunsigned out[1] = {{}};\n\
         {}if (both(0) == 9) {{\n{}}}\n}}\n",
        calls(0..1500),
        calls(1500..2000),
    )
}

#[test]
fn a_browser_serves_a_maintainer_of_a_large_library() {
    let scratch = Scratch::new("cli-report-library");
    for directory in ["lib/tested", "lib/untested"] {
        fs::create_dir_all(scratch.path(directory)).unwrap();
    }
    let kernels = TEMPLATE.replace("LONG", LONG) + &"\n".repeat(192) + LATER;
    scratch.write("lib/tested/kernels.h", kernels);
    let gone = scratch.write("lib/tested/gone.h", "__device__ int gone() { return 7; }\n");
    scratch.write(
        "lib/untested/<b>.h",
        "__device__ int orphan() { return 1; }\n",
    );
    let build = Build::new([scratch.write("test.hip", main_file())]).bare();
    let build = build.ours(Mode::Coverage).opt(0).flag("-fcoverage-mcdc");
    (build.arches(&["gfx1100", "gfx942"])).link(&scratch.path("app"));
    for (arch, test) in [("gfx1100", TEST), ("gfx942", "other")] {
        let run = gpupgo(&scratch, &format!("run --sim {arch} --out raw -- ./app"));
        run.env("GPUPGO_TEST", test).succeed();
    }
    fs::remove_file(gone).unwrap();
    let words = "report raw --format html -o html --per-test --source lib";
    let report = gpupgo(&scratch, words).args(["--include-filename-regex", "/lib/"]);
    assert_says(&report.succeed(), &["cannot read 1 source file"]);
    let files = fs::read_dir(scratch.path("html")).unwrap();
    let size: u64 = files.map(|it| it.unwrap().metadata().unwrap().len()).sum();
    assert!(size < 2000 * LONG.len() as u64 * 2, "{size} bytes");

    let seen = inspect(&scratch, "library.html");
    assert_eq!(seen["error"], Value::Null);
    let filtered = ["tested/", "gone.h", "kernels.h"];
    let config = format!("{LONG}<{LONG}<int, char>, {LONG}<{LONG}<float, double>, long> >");
    let expected = json!({
        "faults": [],
        "tree": ["untested/", "<b>.h", "tested/", "kernels.h", "gone.h"],
        "closed": ["untested/", "tested/", "kernels.h", "gone.h"],
        "filtered": [filtered, filtered, filtered],
        "tile": "3 of 5 ran; a template is one",
        "idle": ["all 2"],
        "gone": ["The source could not be read. If it has moved, give --path-equivalence.", ["122"]],
        "inView": [0, true, true],
        "stops": ["L205", "L208", "L205", "L208", "L202"],
        "sides": ["L204", "L206", "L207"],
        "underlined": ["value < 100", "value == -5"],
        "notes": [
            "value < 100 was never false (true 2, false 0)",
            "value > 0 && value < 100: 1 of 2 conditions decided the result alone (MC/DC); not number 2",
            "value == -5 was never true (true 0, false 2)",
        ],
        "tests": [TEST, "other"],
        "row": ["step", "tested/kernels.h:3", "1500 of 2000 instantiations ran"],
        "firstRows": 100,
        "label": ["step<…, 1234>"],
        "name": format!("void step<{config}, 1234>(unsigned int*)"),
        "own": ["L3 2", "L4 2", "L5 0", "L6 2", "L7 2", "L8 2"],
    });
    for (key, expected) in expected.as_object().unwrap() {
        assert_eq!(&seen[key], expected, "{key} in {seen}");
    }
}
