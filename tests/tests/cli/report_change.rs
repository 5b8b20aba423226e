//! The gate of a pull request: `test`, `--diff`, markers, tests' names, and the formats for CI.

use std::collections::BTreeMap;
use std::fs;

use gpupgo_tests::{Build, Invocation, Mode, Scratch, tools};
use serde_json::{Value, json};

use crate::{assert_says, gpupgo, json_of, quietly};

const HEADER: &str = "lib/k <é>&|.h";

const KERNELS: &str = "\
template <class T, int size, bool tail> __global__ void fill(T *out) {
  if (tail)
    out[0] = 1;
  else
    out[0] = 2;
  if (threadIdx.x > 900) // LCOV_EXCL_BR_LINE
    out[1] = 3; // LCOV_EXCL_LINE
  auto never = [](T value) {
    return value + 1;
  };
  if (threadIdx.x > 901)
    out[2] = never(out[2]);
}
// LCOV_EXCL_START
template <class T> __global__ void excused(T *out) {
  *out = threadIdx.x ? 1 : 2;
}
// LCOV_EXCL_STOP
";

const MAIN: &str = "
int main(int count, char **) {
  if (count == 1) LAUNCH((fill<unsigned, 64, false>), 1, 10);
  if (count == 2) LAUNCH((fill<unsigned, 64, true>), 1, 3);
  if (count == 9) LAUNCH((fill<unsigned, 32, true>), 1, 1);
  return count == 3 ? 42 : 0;
}
";

const ODD_TEST: &str = "<b>tail</b>, \"3\"";

/// Clang 19 maps no branch for a constant condition.
fn kernels() -> String {
    match tools::llvm_major() {
        ..20 => KERNELS.replace("(tail)", "(tail * blockDim.x)"),
        _ => KERNELS.into(),
    }
}

/// Builds `app`, and runs it into `raw` as two tests.
fn project(name: &str) -> Scratch {
    let scratch = Scratch::new(name);
    fs::create_dir(scratch.path("lib")).unwrap();
    scratch.write(HEADER, kernels());
    let main = format!("#include \"gpu.h\"\n#include \"{HEADER}\"{MAIN}");
    let build = Build::new([scratch.write("test.hip", main)]);
    (build.bare().ours(Mode::Coverage).opt(0)).link(&scratch.path("app"));
    let run = gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app");
    run.succeed();
    run.arg("tail").env("GPUPGO_TEST", ODD_TEST).succeed();
    scratch
}

fn report(scratch: &Scratch, words: &str) -> Invocation {
    gpupgo(
        scratch,
        &format!("report raw --include-filename-regex /lib/ {words}"),
    )
}

/// The values of one key in a list, by line.
fn by_line(items: &Value, key: &str) -> BTreeMap<u64, Value> {
    let items = items.as_array().unwrap().iter();
    (items.map(|it| (it["line"].as_u64().unwrap(), it[key].clone()))).collect()
}

/// Lines 7 and 14 to 17 are excluded. Lines 9 and 10 are the lambda's.
const COUNTS: [(u64, u64); 12] = [
    (1, 13),
    (2, 13),
    (3, 3),
    (4, 10),
    (5, 10),
    (6, 13),
    (8, 13),
    (9, 0),
    (10, 0),
    (11, 13),
    (12, 0),
    (13, 13),
];

#[test]
fn every_format_and_gate_has_the_same_lines_without_the_excluded() {
    let scratch = project("cli-change-formats");
    let whole = json_of(quietly(report(&scratch, "--format json --per-test")));
    let file = &whole["files"][0];
    assert_eq!(
        by_line(&file["lines"], "count"),
        COUNTS.map(|it| (it.0, json!(it.1))).into()
    );
    assert!(by_line(&file["branches"], "true").into_keys().eq([2, 11]));
    let tests = by_line(&file["lines"], "tests");
    assert_eq!(
        json!([tests[&1], tests[&3], tests[&5], tests[&9]]),
        json!([["./app", ODD_TEST], [ODD_TEST], ["./app"], []]),
    );
    let own = file["functions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["line"] == 1);
    assert_eq!(
        Value::from_iter(own.map(|it| json!([it["label"], it["missed_lines"]]))),
        json!([
            ["fill<…, 32, true>", [1, 2, 3, 4, 5, 6, 8, 11, 12, 13]],
            ["fill<…, 64, false>", [3, 12]],
            ["fill<…, 64, true>", [4, 5, 12]],
        ]),
    );

    // The kernel ran, and its lambda did not. Of four branches, three were taken.
    for (gate, passes, fails) in [
        ("lines", 75, 76),
        ("branches", 75, 76),
        ("functions", 50, 51),
    ] {
        quietly(report(&scratch, &format!("--fail-under-{gate} {passes}")));
        let output = report(&scratch, &format!("--fail-under-{gate} {fails}")).fail();
        assert_says(
            &output,
            &[&format!("--fail-under-{gate} asks for {fails}%")],
        );
    }
    let text = quietly(report(&scratch, "--format text")).stdout;
    assert!(text.starts_with("3 lines did not run\n"), "{text}");
    for phrase in [
        "1 function never ran",
        "fill: 2 of 3 instantiations ran",
        "7 |     - |",
    ] {
        assert!(text.contains(phrase), "{phrase}\n{text}");
    }
    let markdown = report(&scratch, "--format markdown --fail-under-lines 90")
        .fail()
        .stdout;
    for phrase in [
        "**Failed:** 75.0%",
        r"| k &#60;é&#62;&#38;\|.h | 3 | 75.0% | 9-10, 12 |",
    ] {
        assert!(markdown.contains(phrase), "{phrase}\n{markdown}");
    }

    quietly(report(
        &scratch,
        "--format lcov --per-test -o coverage.info",
    ));
    let lcov = fs::read_to_string(scratch.path("coverage.info")).unwrap();
    let records = Vec::from_iter(lcov.split_terminator("end_of_record\n"));
    assert!(
        records[0].starts_with("TN:__app\n") && records[0].contains("DA:3,0\nDA:4,10\n"),
        "{lcov}"
    );
    assert!(
        records[1].starts_with("TN:_b_tail__b____3_\n") && records[1].contains("DA:3,3\nDA:4,0\n"),
        "{lcov}"
    );
    let genhtml = Invocation::new(tools::setting("GENHTML"))
        .args(["--branch-coverage", "coverage.info", "-o", "genhtml"])
        .current_dir(scratch.dir());
    let printed = quietly(genhtml).stdout;
    assert!(
        printed.contains("(9 of 12 lines)") && printed.contains("(3 of 4 branches)"),
        "{printed}"
    );

    git(&scratch, "init");
    quietly(report(&scratch, "--format cobertura -o coverage.xml"));
    let reader = Invocation::new(tools::setting("PYCOBERTURA"))
        .args(["show", "--format", "json", "coverage.xml"])
        .current_dir(scratch.dir());
    let read = &json_of(reader.succeed())["files"][0];
    // It takes line 11, with a branch that was not taken, as missed in part.
    assert_eq!(
        json!([read["Filename"], read["Stmts"], read["Missing"]]),
        json!([HEADER, 12, "9-10, ~11, 12"])
    );

    gpupgo(&scratch, "merge raw -o merged").succeed();
    let refused = gpupgo(&scratch, "report merged --per-test").fail();
    assert_says(&refused, &["needs the raw profiles"]);
}

fn git(scratch: &Scratch, words: &str) -> String {
    let git =
        Invocation::new("git").args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
    let git = git
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(scratch.dir());
    git.args(words.split(' ')).succeed().stdout
}

#[test]
fn a_diff_has_renames_new_files_and_uncommitted_work_right() {
    let scratch = project("cli-change-diff");
    let changed = |diff: &str| {
        let whole = json_of(quietly(report(
            &scratch,
            &format!("--format json --diff {diff}"),
        )));
        let files = whole["files"].as_array().unwrap().iter();
        Value::from_iter(files.map(|it| json!(by_line(&it["lines"], "count"))))
    };
    // The base has the header under another name, with other lines 3 and 12.
    fs::remove_file(scratch.path(HEADER)).unwrap();
    scratch.write(
        "lib/old.h",
        kernels().replace("= 1;", "= 7;").replace("[2] =", "[3] ="),
    );
    for words in [
        "init -b main",
        "config diff.noprefix true",
        "add lib test.hip",
        "commit -m base",
    ] {
        git(&scratch, words);
    }
    // What the target branch gains later is no part of the change.
    git(&scratch, "branch change");
    scratch.write("lib/old.h", "// Rewritten.\n");
    git(&scratch, "commit -am later");
    git(&scratch, "checkout change");
    scratch.write("lib/old.h", kernels().replace("[2] =", "[3] ="));
    git(&scratch, "commit -am committed");
    fs::remove_file(scratch.path("lib/old.h")).unwrap();
    scratch.write(HEADER, kernels());

    let status = git(&scratch, "status --short");
    assert_eq!(changed("main"), json!([{"3": 3, "12": 0}]));
    assert_eq!(changed("HEAD"), json!([{"12": 0}]));
    scratch.write("main", "");
    assert_eq!(changed("main"), json!([{"3": 3, "12": 0}]));
    fs::remove_file(scratch.path("main")).unwrap();
    assert_eq!(git(&scratch, "status --short"), status);
    quietly(report(
        &scratch,
        "--diff main --fail-under-lines 50 --fail-under-branches 100",
    ));
    let output = report(&scratch, "--diff main --fail-under-lines 51").fail();
    assert_says(&output, &["50.0% of the changed lines ran (1 of 2)"]);

    scratch.write(
        "lib/new.h",
        // Git takes this for two lines, and clang for three.
        "template <class T> __global__ void added(T *out) {\r  *out = 1;\r\n}\n",
    );
    let expected = json!([{"3": 3, "12": 0}, {"1": 0, "2": 0, "3": 0}]);
    assert_eq!(changed("main"), expected);
    git(&scratch, "add lib");
    git(&scratch, "commit -m rest");
    let diff = git(&scratch, "diff main...HEAD");
    scratch.write("saved", diff.replace('\n', "\r\n"));
    assert_eq!(changed("saved"), expected);
    let nothing = quietly(report(&scratch, "--diff HEAD --fail-under-lines 100")).stdout;
    assert!(nothing.contains("no line of code to cover"), "{nothing}");

    scratch.write("stale", diff.replace("*out = 1", "*out = 2"));
    for (diff, phrase) in [
        (
            "stale",
            "no file here has the lines that it adds to lib/new.h",
        ),
        ("test.hip", "no unified diff"),
        ("absent", "neither a file nor a single revision"),
    ] {
        assert_says(&report(&scratch, "--diff").arg(diff).fail(), &[phrase]);
    }
}

#[test]
fn one_command_runs_reports_and_ends_as_the_tests_or_the_gate_do() {
    let scratch = project("cli-change-test");
    let test = |words: &str| {
        let words = format!("test --sim gfx1100 --include-filename-regex /lib/ {words}");
        gpupgo(&scratch, &words)
    };
    // The program's own output stays out of the JSON.
    let whole = json_of(test("--format json --out kept -- ./app").succeed());
    assert_eq!(by_line(&whole["files"][0]["lines"], "count")[&1], 10);
    quietly(gpupgo(&scratch, "report kept"));
    assert_says(&test("--out kept -- ./app").fail(), &["kept is not empty"]);

    let gated = test("--fail-under-lines 100 -- ./app").fail();
    assert_eq!(gated.status.code(), Some(1));
    let failing = test("--fail-under-lines 100 -- sh -c")
        .arg("./app; ./app a b")
        .fail();
    assert_eq!(failing.status.code(), Some(42));
    assert!(failing.stdout.contains("Coverage of"), "{failing}");
    assert_eq!(test("-- ./absent").fail().status.code(), Some(127));
    assert_says(&test("-- true").fail(), &["no profiles"]);
}
