//! What `report` says of `report/sides.hip`, in each format.

use std::collections::BTreeMap;
use std::fs;

use gpupgo_tests::{Build, Invocation, Mode, Scratch, tools};
use serde_json::{Value, json};

use crate::{assert_says, gpupgo, quietly};

const SOURCE: &str = include_str!("../../programs/report/sides.hip");

fn line_of(mark: &str) -> u64 {
    let at = SOURCE
        .lines()
        .position(|line| line.ends_with(&format!("// {mark}")));
    at.unwrap_or_else(|| panic!("no line is marked {mark}")) as u64 + 1
}

fn build() -> Build {
    Build::new(["report/sides.hip"])
        .bare()
        .ours(Mode::Coverage)
        .opt(1)
}

fn build_and_run(name: &str, build: Build) -> Scratch {
    let scratch = Scratch::new(name);
    build.link(&scratch.path("app"));
    gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app").succeed();
    scratch
}

fn report(scratch: &Scratch, words: &str) -> Invocation {
    gpupgo(
        scratch,
        &format!("report raw --ignore-filename-regex /include/ {words}"),
    )
}

/// The one file of a JSON report.
fn file(report: Invocation) -> Value {
    let mut whole: Value = serde_json::from_str(&quietly(report).stdout).unwrap();
    assert_eq!(whole["files"].as_array().unwrap().len(), 1, "{whole}");
    assert_eq!(whole["files"][0]["summary"], whole["totals"]);
    whole["files"][0].take()
}

/// These fields of each item on a marked line.
fn on_line(items: &Value, mark: &str, fields: &[&str]) -> Value {
    let own = items
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item["line"] == line_of(mark));
    own.map(|item| Value::from_iter(fields.iter().map(|field| item[field].clone())))
        .collect()
}

/// The values of the records of one kind in lcov's format.
fn records<'a>(lcov: &'a str, kind: &'a str) -> impl Iterator<Item = &'a str> {
    lcov.lines()
        .filter_map(move |line| line.strip_prefix(kind)?.strip_prefix(':'))
}

#[test]
fn both_sides_are_summed_in_every_format() {
    let scratch = build_and_run("cli-report-formats", build().flag("-fcoverage-mcdc"));
    let file = file(report(&scratch, "--format json"));
    let lcov = quietly(report(&scratch, "--format lcov")).stdout;
    let text = quietly(report(&scratch, "--format text")).stdout;
    let lcov_lines: BTreeMap<u64, u64> = records(&lcov, "DA")
        .map(|record| record.split_once(',').unwrap())
        .map(|(line, count)| (line.parse().unwrap(), count.parse().unwrap()))
        .collect();

    for (mark, device, host) in [
        ("both", Some(40 + 60), Some(7)),
        ("device arm", Some((40 + 60) / 2), None),
        ("host arm", None, Some(7 * 5)),
        ("device only", Some(40), None),
        ("template", Some(40 + 60), None),
        ("decided", Some(5), None),
        ("never launched", Some(0), None),
        ("never on the host", None, Some(0)),
        ("never compiled", None, Some(0)),
    ] {
        let sum = device.unwrap_or(0) + host.unwrap_or(0);
        let found = on_line(&file["lines"], mark, &["count", "device", "host"]);
        assert_eq!(found, json!([[sum, device, host]]), "{mark}");
        assert_eq!(lcov_lines[&line_of(mark)], sum, "{mark}");
        let row = format!("{:>6} | {sum:>5} |", line_of(mark));
        assert!(text.contains(&row), "{mark}\n{text}");
    }
    assert!(!lcov_lines.contains_key(&line_of("no code")));
    let compiled = self::file(report(&scratch, "--format json --compiled-only"));
    assert_eq!(
        on_line(&compiled["lines"], "never compiled", &[]),
        json!([])
    );

    let functions = file["functions"].as_array().unwrap().iter();
    let calls: Value = functions.map(|f| json!([f["name"], f["count"]])).collect();
    let expected = json!([
        ["both(unsigned int)", 40 + 60 + 7],
        ["used_on_the_device(unsigned int)", 40],
        ["void scale<unsigned char, 5>(unsigned int*)", 0],
        ["void scale<unsigned int, 3>(unsigned int*)", 40],
        ["void scale<unsigned long, 4>(unsigned int*)", 60],
        ["decide(unsigned int*)", 70],
        ["never_launched(unsigned int*)", 0],
        ["main", 1],
    ]);
    assert_eq!(calls, expected);
    assert_eq!(file["summary"]["functions"]["count"], 6);
    assert!(records(&lcov, "FNDA").any(|record| record == "107,_Z4bothj"));
    assert!(text.contains("1 function never ran"), "{text}");

    // Of 0 to 59, each plus 1 or 3, and of twice that plus 1 for 0 to 39, none is over 90.
    let arms = |mark| on_line(&file["branches"], mark, &["true", "false"]);
    assert_eq!(arms("decision"), json!([[10, 60], [5, 5], [0, 5]]));
    if tools::llvm_major() >= 20 {
        assert_eq!(arms("constant"), json!([[40, 60]]));
        assert_eq!(arms("macro"), json!([[0, 100], [null, 100]]));
    } else {
        // Clang 19 records neither arm of a condition that is constant.
        assert_eq!(arms("constant"), json!([]));
        assert_eq!(arms("macro"), json!([[0, 100]]));
    }
    let decision = line_of("decision");
    assert!(lcov.contains(&format!("BRDA:{decision},2,0,0\nBRDA:{decision},2,1,5\n")));
    let regions = on_line(&file["regions"], "decision", &["column", "count"]);
    assert!(
        regions.as_array().unwrap().contains(&json!([32, 5])),
        "{regions}"
    );
    let shown = on_line(&file["mcdc"], "decision", &["conditions"]);
    assert_eq!(shown, json!([[[true, true, false]]]));
    assert!(text.contains("^ MC/DC: 2 of 3 conditions"), "{text}");

    // Five lines never run: the three of one kernel, one of main, and the one never compiled.
    let (all, ran) = (lcov_lines.len(), lcov_lines.len() - 5);
    assert!(lcov.ends_with(&format!("LF:{all}\nLH:{ran}\nend_of_record\n")));
    let percent = 100 * ran / all;
    quietly(report(&scratch, &format!("--fail-under-lines {percent}")));
    let under = report(
        &scratch,
        &format!("--format lcov --fail-under-lines {}", percent + 1),
    )
    .fail();
    assert_says(&under, &[&format!("{ran} of {all}"), "--fail-under-lines"]);
    assert_eq!((under.status.code(), &under.stdout), (Some(1), &lcov));
}

#[test]
fn one_side_alone_has_the_lines_that_llvm_cov_gives() {
    let scratch = Scratch::new("cli-report-llvm-cov");
    let sources = ["counts/language.hip", "counts/language_other.hip"];
    let build = Build::new(sources).bare().ours(Mode::Coverage).rdc().opt(0);
    let program = build.link(&scratch.path("app"));
    gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app").succeed();
    gpupgo(&scratch, "merge raw -o merged").succeed();
    let device = program.code_objects("gfx1100").remove(0);
    for (side, object) in [("gfx1100", device), ("host", program.path)] {
        let theirs = Invocation::new(tools::llvm("llvm-cov"))
            .args(["export", "--format=lcov", "--instr-profile"])
            .args([scratch.path(&format!("merged/{side}.profdata")), object])
            .succeed();
        let ours = quietly(gpupgo(&scratch, "report raw --format lcov --side").arg(side));
        let lines = |lcov: &str| Vec::from_iter(records(lcov, "DA").map(str::to_owned));
        assert!(lines(&ours.stdout).len() > 20, "{ours}");
        assert_eq!(lines(&ours.stdout), lines(&theirs.stdout), "{side}");
    }
}

#[test]
fn a_list_and_an_attribute_limit_what_the_device_counts() {
    let lists = Scratch::new("cli-report-lists");
    let marked = SOURCE.replace(
        "__global__ void decide",
        "__attribute__((no_profile_instrument_function)) __global__ void decide",
    );
    let source = lists.write("marked.hip", marked);
    let list = lists.write(
        "list",
        "[clang]\nsource:*/include/*=skip\nfunction:*scale*=skip\ndefault:allow\n",
    );
    let build = Build::new([source]).bare().ours(Mode::Coverage);
    let build = build.flag(format!("-fprofile-list={}", list.display()));
    let scratch = build_and_run("cli-report-limited", build);
    let file = file(report(&scratch, "--side device --format json"));
    let lcov = quietly(gpupgo(&scratch, "report raw --format lcov")).stdout;
    assert!(!lcov.contains("thread_index"), "{lcov}");
    let count = |mark| on_line(&file["lines"], mark, &["count"]);
    assert_eq!(count("both"), json!([[40 + 60]]));
    assert_eq!(
        (count("template"), count("decided")),
        (json!([]), json!([]))
    );
}

#[test]
fn sources_that_moved_are_found_again() {
    let sources = Scratch::new("cli-report-sources");
    fs::create_dir(sources.path("old")).unwrap();
    let source = sources.write("old/sides.hip", SOURCE);
    let scratch = build_and_run(
        "cli-report-moved",
        Build::new([source]).bare().ours(Mode::Coverage),
    );
    let (old, new) = (sources.path("old"), sources.path("new"));
    fs::rename(&old, &new).unwrap();
    let lost = report(&scratch, "--format text").succeed();
    assert_says(&lost, &["old/sides.hip", "--path-equivalence"]);

    let pair = format!("{},{}", old.display(), new.display());
    let text = quietly(report(&scratch, "--path-equivalence").arg(&pair)).stdout;
    assert!(text.contains("107 |   value += 1; // both"), "{text}");
    let lcov = quietly(report(&scratch, "--format lcov --path-equivalence").arg(&pair)).stdout;
    assert!(
        records(&lcov, "SF").eq(new.join("sides.hip").to_str()),
        "{lcov}"
    );
}
