//! `report` as people read it: in a browser, in a terminal and through `genhtml`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use gpupgo_tests::{Invocation, Scratch, tools};
use serde_json::{Value, json};

use crate::{assert_says, gpupgo, hip_flags, quietly};

const NAME: &str = "<b>&amp; #1?.hip";

/// Saved with a BOM and CRLF, and with `é` as one byte.
const SOURCE: [&str; 17] = [
    "// </code><img src=x onerror=alert(1)><script>alert(2)</script> &lt; café",
    "#include \"gpu.h\"",
    "template <class b> __global__ void ragged(unsigned *out) {",
    "\tunsigned i = thread_index();",
    "\tif (i % 2) out[i] = 1;",
    "\tif (i < 32) out[i] += i > 99 ? 7 : 8;",
    "\tfor (unsigned n = 0; n < i % 4; ++n)",
    "\t\tout[i] = out[i] * 3 + n; // café, and far more words than a narrow terminal has room for in a line",
    "\tif (i > 99)",
    "\t\tout[i] = 0;",
    "}",
    "",
    "struct b;",
    "int main() {",
    "\tLAUNCH(ragged<b>, 1, 64);",
    "\tLAUNCH(ragged<int>, 1, 1);",
    "}",
];

fn build_and_run(name: &str, mode: &str) -> Scratch {
    let scratch = Scratch::new(name);
    let latin = SOURCE.join("\r\n").chars().map(|c| c as u8).collect();
    scratch.write(NAME, [b"\xef\xbb\xbf".to_vec(), latin].concat());
    let libraries = tools::rocm().join("lib");
    gpupgo(&scratch, &format!("cc {mode} --"))
        .arg(tools::llvm("clang++"))
        .args(hip_flags())
        .args(["-O1", NAME, "-o", "app", "-lamdhip64"])
        .args(["-L", "-Wl,-rpath,"].map(|flag| format!("{flag}{}", libraries.display())))
        .succeed();
    gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app").succeed();
    scratch
}

/// Opens a page of `programs/report` in the report's folder, and returns what it prints.
pub fn inspect(scratch: &Scratch, driver: &str) -> Value {
    let page = scratch.path("html/inspect.html");
    fs::copy(tools::program("report").join(driver), &page).unwrap();
    let is_root = fs::metadata(&page).unwrap().uid() == 0;
    let output = Invocation::new(tools::setting("CHROMIUM"))
        .args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-sync",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
        ])
        .args([
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--allow-file-access-from-files",
        ])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!(
            "--user-data-dir={}",
            scratch.path("browser").display()
        ))
        .args(["--virtual-time-budget=60000", "--dump-dom"])
        .arg(page)
        .succeed();
    let seen = output
        .stdout
        .split(['<', '>'])
        .find(|it| it.starts_with('{'));
    serde_json::from_str(seen.unwrap_or_else(|| panic!("{output}"))).unwrap()
}

/// In each of two waves, the loop's three iterations run without 8, 16 and 24 lanes.
const IDLE_IN_LOOP: u64 = 2 * (8 + 16 + 24);

/// Every idle lane sits out the same few instructions.
fn assert_wastes(figure: &str, idle_lanes: u64) {
    let wasted: u64 = figure.replace(',', "").parse().unwrap();
    let is_few = (1..=12).contains(&(wasted / idle_lanes));
    assert!(wasted.is_multiple_of(idle_lanes) && is_few, "{wasted}");
}

#[test]
fn a_browser_shows_any_source_as_text_and_sorts_and_ranks() {
    let scratch = build_and_run("cli-report-html", "--divergence");
    let command = gpupgo(&scratch, "report raw --format html -o html")
        .args(["--ignore-filename-regex", "bare_hip"]);
    command.succeed();
    let seen = inspect(&scratch, "inspect.html");
    assert_eq!(seen["error"], Value::Null);
    assert_eq!(seen["foreign"], json!([]));
    assert_eq!(seen["links"], json!(["data:", "file:"]));
    assert_eq!(
        seen["sections"],
        json!(["files", "kernels", "costliest", "worst"])
    );

    // Two waves test the loop 4 times each, with 32, 24, 16 and 8 lanes, and split in the first 3.
    // The other instantiation adds one wave with one lane, once to each branch.
    let [wasted, once] = [0, 1].map(|row| seen["worst"][row][0].as_str().unwrap());
    assert_wastes(wasted, IDLE_IN_LOOP);
    assert_wastes(once, 2 * 16);
    let ragged = [wasted, "9", "66.7%", "17.9 of 32"];
    assert_eq!(
        seen["worst"],
        json!([ragged, [once, "3", "66.7%", "21.7 of 32"]])
    );
    assert_eq!(
        seen["parts"],
        json!([["ragged<b>", wasted, "8"], ["ragged<int>", "0", "1"]])
    );
    assert_eq!(
        seen["kernels"],
        json!([["ragged<b>", "1", "64"], ["ragged<int>", "1", "1"]])
    );
    // The loop's body ran, and line 10 did not.
    for lines in [&seen["costly"], &seen["opened"]].map(|it| it.as_array().unwrap()) {
        let has = |line: &str| lines.iter().any(|it| it.as_str().unwrap().ends_with(line));
        assert!(has(".hip:8") && !has(".hip:10"), "{seen}");
    }

    let sorted = Vec::from_iter((0..2).map(|order| seen["sorted"][order].as_array().unwrap()));
    assert!(sorted[0].len() >= 2, "{seen}");
    assert!(sorted[0].iter().eq(sorted[1].iter().rev()), "{seen}");
    assert_eq!(
        seen["themes"],
        json!(["rgb(16, 19, 24)", "rgb(245, 246, 248)"])
    );

    assert!(seen["title"].as_str().unwrap().ends_with(NAME), "{seen}");
    assert_eq!(
        (&seen["target"], &seen["source"]),
        (
            &json!("L7"),
            &json!(SOURCE.map(|line| line.replace('é', "\u{fffd}")))
        )
    );
    assert_eq!(
        (&seen["marked"], &seen["missed"]),
        (&json!(["7"]), &json!(["L10"]))
    );
    assert_ne!(seen["shades"][0], seen["shades"][1]);
    let bar = seen["bars"][2].as_f64().unwrap();
    assert!((bar - 161.0 / (9.0 * 32.0)).abs() < 0.03, "{seen}");
    let mut busiest = Vec::from_iter(seen["functions"].as_array().unwrap()[..2].iter());
    busiest.sort_by_key(|name| name.as_str());
    assert_eq!(busiest, ["ragged", "thread_index"], "{seen}");

    // Its own pages are replaced, and no other.
    command
        .clone()
        .args(["--ignore-filename-regex", "digest"])
        .succeed();
    let pages = crate::file_names(&scratch.path("html"));
    assert!(pages.contains(&"inspect.html".to_owned()), "{pages:?}");
    assert!(
        !pages.iter().any(|page| page.starts_with("digest")),
        "{pages:?}"
    );
    scratch.write("html/index.html", "mine");
    assert_says(&command.fail(), &["index.html is not from gpupgo"]);
    assert_eq!(fs::read(scratch.path("html/index.html")).unwrap(), b"mine");
}

#[test]
fn a_terminal_json_and_genhtml_get_the_same_run() {
    let scratch = build_and_run("cli-report-readers", "--coverage --divergence");
    let text = quietly(gpupgo(&scratch, "report raw --divergence")).stdout;
    assert!(
        text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    assert!(!text.contains(['\x1b', '\r', '\t', '\u{feff}']), "{text}");
    assert!(
        text.contains("96 |         out[i] = out[i] * 3 + n; // caf\u{fffd}, and"),
        "{text}"
    );
    let mut rows = text.lines().skip_while(|row| !row.starts_with("Branch"));
    let worst: Vec<_> = rows
        .nth(1)
        .unwrap()
        .split("  ")
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect();
    let wasted = worst[1];
    assert_wastes(wasted, IDLE_IN_LOOP);
    assert_eq!(worst[2..5], ["8", "20.0 of 32", "75.0%"], "{text}");
    assert!(
        rows.any(|row| row.contains(".hip:6:") && row.contains(" uniform ")),
        "{text}"
    );

    let in_terminal = Invocation::new("python3")
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(tools::product("gpupgo"))
        .args(["report", "raw"])
        .current_dir(scratch.dir())
        .env("TERM", "xterm");
    let coloured = in_terminal.clone().env("NO_COLOR", "").succeed().stdout;
    assert!(coloured.contains("\x1b[31m    10 |     0 |"), "{coloured}");
    assert!(
        !in_terminal
            .env("NO_COLOR", "1")
            .succeed()
            .stdout
            .contains('\x1b')
    );

    let whole = quietly(gpupgo(&scratch, "report raw --format json")).stdout;
    let mut worst = serde_json::from_str::<Value>(&whole).unwrap()["divergence"][0].take();
    let column = worst["column"].take().as_u64().unwrap() as usize;
    assert!((1..=SOURCE[6].len()).contains(&column), "{column}");
    let expected = json!({
        "file": scratch.path(NAME), "line": 7, "column": null,
        "function": "void ragged<b>(unsigned int*)", "waves": 8, "lanes": 160, "diverged": 6,
        "wasted": wasted.parse::<u64>().unwrap(),
    });
    assert_eq!(worst, expected);

    quietly(gpupgo(
        &scratch,
        "report raw --format lcov -o coverage.info",
    ));
    let genhtml = Invocation::new(tools::setting("GENHTML"))
        .args(["--branch-coverage", "coverage.info", "-o", "genhtml"])
        .current_dir(scratch.dir());
    let totals = &serde_json::from_str::<Value>(&whole).unwrap()["totals"];
    let printed = quietly(genhtml).stdout;
    for kind in ["lines", "branches"] {
        let figure = format!(
            "({} of {} {kind})",
            totals[kind]["covered"], totals[kind]["count"]
        );
        assert!(printed.contains(&figure), "{figure}\n{printed}");
    }
}

#[test]
fn divergence_is_reported_without_coverage() {
    let scratch = build_and_run("cli-report-ir-waves", "--generate --divergence");
    let text = quietly(gpupgo(&scratch, "report raw")).stdout;
    assert!(
        text.contains("Wasted") && text.contains(".hip:7:"),
        "{text}"
    );
    gpupgo(&scratch, "report raw --format html -o html").succeed();
    let summary = fs::read_to_string(scratch.path("html/index.html")).unwrap();
    assert!(summary.contains("n &lt; i % 4"), "{summary}");
}
