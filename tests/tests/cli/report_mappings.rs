//! How `report` reads coverage mappings: as `llvm-cov` does, except where clang gets them wrong.

use std::collections::BTreeMap;
use std::fs;

use gpupgo_tests::generator::statements;
use gpupgo_tests::{Build, Coverage, Invocation, Mode, Scratch, tools};
use serde_json::{Value, json};

use crate::{assert_says, gpupgo, json_of, quietly};

/// Builds and runs a generated program. Returns its text, and the tallies of each line that ran.
fn generated(scratch: &Scratch, seed: u64, with_faults: bool) -> (String, BTreeMap<u64, [u64; 3]>) {
    let source = statements::program(seed, 60, with_faults);
    scratch.write("generated.cpp", &source);
    gpupgo(scratch, "cc --coverage --")
        .arg(tools::llvm("clang++"))
        .args([
            "-std=c++17",
            "-w",
            "-fcoverage-mcdc",
            "generated.cpp",
            "-o",
            "app",
            "-I",
        ])
        .arg(tools::program("report"))
        .succeed();
    let printed = gpupgo(scratch, "run --out raw -- ./app").succeed().stdout;
    let tally = |line: &str| {
        let numbers = Vec::from_iter(line.split(' ').map(|it| it.parse::<u64>().unwrap()));
        (numbers[0], numbers[1..].try_into().unwrap())
    };
    (source, printed.lines().map(tally).collect())
}

fn generated_report(scratch: &Scratch) -> Value {
    let words = "report raw --side host --ignore-filename-regex tally.h --format json";
    json_of(gpupgo(scratch, words).succeed())
}

fn items<'a>(file: &'a Value, list: &str) -> impl Iterator<Item = (u64, &'a Value)> + Clone {
    let items = file[list].as_array().unwrap().iter();
    items.map(|item| (item["line"].as_u64().unwrap(), item))
}

/// `GPUPGO_TEST_SEEDS` asks for more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("GPUPGO_TEST_SEEDS").map_or(2, |count| count.parse().unwrap())
}

#[test]
fn lines_and_branches_are_what_generated_programs_tally() {
    for seed in seeds() {
        let scratch = Scratch::new("cli-report-tallies");
        let (source, tallies) = generated(&scratch, seed, true);
        let report = generated_report(&scratch);
        let doubts = items(&report, "unknown").map(|(_, it)| it["cause"].as_str().unwrap());
        assert!(
            doubts.clone().all(|it| it.ends_with("kept a macro")) && doubts.count() < 24,
            "seed {seed}: {}",
            report["unknown"]
        );
        let file = &report["files"][0];
        let counts = BTreeMap::from_iter(items(file, "lines"));
        let mut tests = BTreeMap::new();
        for (line, branch) in items(file, "branches") {
            tests.entry(line).or_insert(branch);
        }
        let doubted = Vec::from_iter(items(&report, "unknown").map(|(line, _)| line));
        let mut is_in_doubt = false;
        let (mut checked, mut wrong) = (0, Vec::new());
        for (number, text) in (1..).zip(source.lines()) {
            if text.contains("template") {
                is_in_doubt = doubted.contains(&number);
            }
            let [runs, yes, no] = tallies.get(&number).copied().unwrap_or_default();
            if !text.contains(&format!("({number}")) {
                continue;
            }
            checked += 1;
            let count = counts
                .get(&number)
                .map_or(0, |it| it["count"].as_u64().unwrap());
            let ways = tests.get(&number).filter(|_| yes + no > 0);
            let ways = ways.map_or(json!([0, 0]), |it| json!([it["true"], it["false"]]));
            // Such a loop's line also has the count of what comes before or after its test.
            let is_shared = text.contains("two(") || text.contains("while") && text.ends_with(';');
            let is_right = (count == runs || is_shared) && ways == json!([yes, no]);
            // In a function that the report names, a count may be too low.
            let is_low = is_in_doubt && (count <= runs || is_shared);
            if !is_right && !is_low {
                wrong.push(format!(
                    "{number}:{text} has {count} {ways}, not {runs} [{yes},{no}]"
                ));
            }
        }
        assert!(checked > 500, "seed {seed} has {checked} lines");
        let (count, shown) = (wrong.len(), wrong[..wrong.len().min(20)].join("\n"));
        assert!(
            wrong.is_empty(),
            "seed {seed} has {count} wrong in {:?}:\n{shown}",
            scratch.dir()
        );
    }
}

#[test]
fn generated_programs_without_faults_have_the_lines_and_decisions_of_llvm_cov() {
    for seed in seeds() {
        let scratch = Scratch::new("cli-report-as-llvm-cov");
        let (source, tallies) = generated(&scratch, seed, false);
        gpupgo(&scratch, "merge raw -o merged").succeed();
        let export = |format: &str| {
            Invocation::new(tools::llvm("llvm-cov"))
                .args([
                    "export",
                    format,
                    "app",
                    "--instr-profile=merged/host.profdata",
                ])
                .current_dir(scratch.dir())
                .succeed()
        };
        let ours = quietly(gpupgo(&scratch, "report merged --side host --format lcov"));
        let [ours, theirs] =
            [ours, export("--format=lcov")].map(|it| Coverage::from_lcov(&it.stdout));
        assert!(source.lines().count() > 1000);
        for (number, text) in (1..).zip(source.lines()) {
            let [ours, theirs] = [&ours, &theirs].map(|it| it.line("generated.cpp", number));
            // Where `llvm-cov` is wrong too, the program's own tally decides.
            let runs = tallies.get(&(number as u64)).map_or(0, |tally| tally[0]);
            let is_tallied = text.contains(&format!("({number}"));
            assert!(
                ours == theirs || is_tallied && ours == Some(runs),
                "seed {seed}, line {number}: {text} has {ours:?}, not {theirs:?}"
            );
        }

        // It shows each instantiation's conditions, and we those that any of them shows, or more.
        let report = generated_report(&scratch);
        let file = &report["files"][0];
        let ours = BTreeMap::from_iter(items(file, "mcdc"));
        let theirs = json_of(export("--format=text"));
        let functions = theirs["data"][0]["functions"].as_array().unwrap().iter();
        let mut shown = 0;
        for decision in functions.flat_map(|it| it["mcdc_records"].as_array().unwrap()) {
            let ours = ours[&decision[0].as_u64().unwrap()];
            let mut lists = decision
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_array);
            let conditions = lists.next().unwrap().iter().enumerate();
            for (index, _) in conditions.filter(|(_, is_shown)| **is_shown == true) {
                assert_eq!(ours["conditions"][index], true, "seed {seed}: {decision}");
                shown += 1;
            }
            for vector in lists.flatten().filter(|vector| vector["executed"] == true) {
                let vector =
                    json!({"conditions": vector["conditions"], "result": vector["result"]});
                assert!(
                    ours["vectors"].as_array().unwrap().contains(&vector),
                    "{ours}\n{vector}"
                );
            }
        }
        assert!(shown > 20, "seed {seed} shows {shown} conditions");
    }
}

fn build_and_run(name: &str, source: &std::path::Path) -> Scratch {
    let scratch = Scratch::new(name);
    let build = Build::new([source]).bare().ours(Mode::Coverage);
    let includes = format!("-I{}", tools::program("report").display());
    (build.flags(["-fcoverage-mcdc", "-w", &includes])).link(&scratch.path("app"));
    gpupgo(&scratch, "run --sim gfx1100 --out raw -- ./app").succeed();
    scratch
}

#[test]
fn the_faults_of_clangs_mappings_are_repaired() {
    let source = tools::program("report/faults.hip");
    let scratch = build_and_run("cli-report-faults", &source);
    let lcov = quietly(gpupgo(&scratch, "report raw --format lcov")).stdout;
    let coverage = Coverage::from_lcov(&lcov);
    coverage.assert_matches_comments(&[source]);
    assert_eq!(coverage.line("report/step.inc", 5), None);
}

#[test]
fn without_its_source_an_if_constexpr_that_jumps_is_unknown() {
    let sources = Scratch::new("cli-report-no-source-files");
    let text = fs::read(tools::program("report/faults.hip")).unwrap();
    let source = sources.write("faults.hip", text);
    let scratch = build_and_run("cli-report-no-source", &source);
    fs::remove_file(source).unwrap();
    let output = gpupgo(&scratch, "report raw --format json").succeed();
    assert_says(&output, &["returns<true>", "`if constexpr`"]);
    let report = json_of(output);
    let names = report["unknown"].as_array().unwrap().iter();
    let names = Vec::from_iter(names.map(|it| it["function"].as_str().unwrap()));
    assert!(
        names.contains(&"void only_dry<true>(unsigned int*)"),
        "{names:?}"
    );
    assert!(
        !names
            .iter()
            .any(|it| it.contains("returns<false>") || it.contains("initializers"))
    );
}

#[test]
fn a_count_that_would_be_negative_is_unknown() {
    let sources = Scratch::new("cli-report-negative-source");
    let source = sources.write(
        "reset.hip",
        "#include \"gpu.h\"\n\
         extern \"C\" void __llvm_profile_reset_counters();\n\
         __global__ void kernel(unsigned *out) { *out = 1; }\n\
         int main(int count, char **) {\n\
           __llvm_profile_reset_counters();\n\
           if (count)\n\
             LAUNCH(kernel, 1, 1);\n\
           else\n\
             puts(\"never\");\n\
         }\n",
    );
    let scratch = build_and_run("cli-report-negative", &source);
    let output = gpupgo(&scratch, "report raw").succeed();
    assert_says(
        &output,
        &["1 function are unknown", "contradict", "main in "],
    );
    assert!(output.stdout.contains("9 |     ? | puts("), "{output}");
    let lcov = gpupgo(&scratch, "report raw --format lcov")
        .succeed()
        .stdout;
    let coverage = Coverage::from_lcov(&lcov);
    assert_eq!(
        [7, 9].map(|line| coverage.line("reset.hip", line)),
        [Some(1), Some(0)]
    );
}

#[test]
fn a_branch_that_clang_has_no_counter_for_is_unknown() {
    let sources = Scratch::new("cli-report-no-counter-source");
    let source = sources.write(
        "either.hip",
        "#include \"gpu.h\"\n#include \"system/macros.h\"\n\
         __global__ void either(unsigned *out) { if (!out || SYSTEM_BOTH(out, *out))\n\
           *out = 1; }\n\
         int main() { LAUNCH(either, 1, 10); }\n",
    );
    let scratch = build_and_run("cli-report-no-counter", &source);
    let words = "report raw --side device --ignore-filename-regex /include/ --format json";
    let output = gpupgo(&scratch, words).succeed();
    assert_says(&output, &["either(unsigned int*)", "system header's macro"]);
    let file = json_of(output)["files"][0].take();
    let ways = items(&file, "branches").map(|(_, it)| [&it["true"], &it["false"]]);
    assert_eq!(json!(Vec::from_iter(ways)), json!([[0, 10], [0, 0]]));
}

#[test]
fn a_lambda_in_a_macros_arguments_is_unknown() {
    let sources = Scratch::new("cli-report-argument-source");
    let source = sources.write(
        "argument.hip",
        "#include \"gpu.h\"\n#define RUN(work) work()\n\
         __global__ void kernel(unsigned *out) {\n\
           RUN([&] {\n\
             if (!out)\n\
               *out = 1;\n\
           });\n\
         }\n\
         int main() { LAUNCH(kernel, 1, 10); }\n",
    );
    let scratch = build_and_run("cli-report-argument", &source);
    let output = gpupgo(&scratch, "report raw --format lcov").succeed();
    assert_says(
        &output,
        &["kernel(unsigned int*)", "in a macro's arguments"],
    );
    let coverage = Coverage::from_lcov(&output.stdout);
    let counts = [4, 5, 6, 7].map(|line| coverage.line("argument.hip", line));
    assert_eq!(counts, [10, 0, 0, 10].map(Some));
}

#[test]
fn a_damaged_record_costs_one_function() {
    let source = tools::program("report/faults.hip");
    let scratch = build_and_run("cli-report-bad-record", &source);
    let report = || gpupgo(&scratch, "report raw --object app --format json");
    let whole = json_of(quietly(report()));

    // A record is the hash of its name, 20 more bytes, and then the number of its files.
    let mut program = fs::read(scratch.path("app")).unwrap();
    let name = gpupgo_format::names::name_ref(b"_Z8includesPj").to_le_bytes();
    let starts = (0..program.len() - 32).filter(|&at| program[at..].starts_with(&name));
    for start in Vec::from_iter(starts) {
        if program[start + 9..start + 12] == [0; 3] && program[start + 28] == 1 {
            program[start + 28] = 100;
        }
    }
    scratch.write("app", program);
    let output = report().succeed();
    assert_says(&output, &["is damaged (includes(unsigned int*))"]);
    let damaged = json_of(output);
    assert_eq!(damaged["unknown"][0]["function"], "includes(unsigned int*)");
    for figure in ["lines", "functions"] {
        let [whole, damaged] = [&whole, &damaged].map(|it| &it["totals"][figure]);
        assert_eq!(damaged["count"], whole["count"]);
        assert_eq!(damaged["covered"], whole["covered"].as_u64().unwrap() - 1);
    }
}
