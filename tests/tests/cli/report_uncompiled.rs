//! Code that was never compiled counts as not run. `report/library` says what each line is.

use std::fs;

use gpupgo_tests::{Build, Mode, Scratch, tools};
use serde_json::{Value, json};

use crate::{assert_says, gpupgo, json_of, quietly};

fn build_and_run(scratch: &Scratch, out: &str, flag: &str) {
    let library = tools::program("report/library");
    Build::new([library.join("test.hip")])
        .bare()
        .ours(Mode::Coverage)
        .opt(0)
        .flags([
            "-std=c++20",
            "-DLIB_OPTION=3",
            "-DKEY=s3cret",
            flag,
            "-isystem",
        ])
        .flags([library.join("system"), "-I".into(), library.join("include")])
        .link(&scratch.path(&format!("{out}.app")));
    gpupgo(
        scratch,
        &format!("run --sim gfx1100 --out {out} -- ./{out}.app"),
    )
    .succeed();
}

fn report(scratch: &Scratch, words: &str) -> Value {
    let words = format!("report {words} --include-filename-regex /library/ --format json");
    json_of(quietly(gpupgo(scratch, &words)))
}

fn file<'a>(report: &'a Value, name: &str) -> Option<&'a Value> {
    let mut files = report["files"].as_array().unwrap().iter();
    files.find(|file| file["file"].as_str().unwrap().ends_with(name))
}

/// `has_host` says whether the report is of both sides.
#[track_caller]
fn assert_as_marked(report: &Value, name: &str, has_host: bool) {
    let file = file(report, name).unwrap();
    let text = fs::read_to_string(file["file"].as_str().unwrap()).unwrap();
    let mut checked = 0;
    for (number, line) in (1..).zip(text.lines()) {
        let mark = line.rsplit_once("// ").map_or("", |it| it.1);
        let expected = match (mark, mark.parse::<u64>()) {
            (_, Ok(count)) => json!([count, null, null]),
            ("both", _) if has_host => json!([0, 0, true]),
            ("device, where the host ran", _) => json!([0, null, has_host.then_some(true)]),
            ("device" | "both", _) => json!([0, null, true]),
            ("host", _) if has_host => json!([null, 0, true]),
            ("host" | "none", _) => Value::Null,
            _ => continue,
        };
        let mut lines = file["lines"].as_array().unwrap().iter();
        let found = lines.find(|it| it["line"] == number);
        let found = found.map(|it| json!([it["device"], it["host"], it["never_compiled"]]));
        assert_eq!(
            found.unwrap_or_default(),
            expected,
            "{name}:{number}: {line}"
        );
        checked += 1;
    }
    assert!(checked > 3);
}

#[test]
fn templates_arms_and_files_that_were_never_compiled_did_not_run() {
    let scratch = Scratch::new("cli-report-uncompiled");
    build_and_run(&scratch, "raw", "-DPLAIN");
    let both = report(&scratch, "raw");
    assert_as_marked(&both, "kernels.h", true);
    assert_as_marked(&report(&scratch, "raw --side device"), "kernels.h", false);
    assert!(
        file(&both, "orphan.h")
            .or(file(&both, "settings.h"))
            .is_none()
    );
    let alone = report(&scratch, "raw --ignore-filename-regex test.hip");
    assert_eq!(file(&alone, "kernels.h"), file(&both, "kernels.h"));
    let binary = fs::read(scratch.path("raw.app")).unwrap();
    assert!(!binary.windows(6).any(|it| it == b"s3cret"));

    let include = tools::program("report/library/include");
    let whole = report(&scratch, &format!("raw --source {}", include.display()));
    assert_as_marked(&whole, "orphan.h", true);
    assert_eq!(file(&whole, "kernels.h"), file(&both, "kernels.h"));
    // It has the include guard of a header that the test includes.
    assert_as_marked(&whole, "copy.h", true);
    let refused = gpupgo(&scratch, "report raw --source raw").fail();
    assert_says(&refused, &["holds no C, C++, HIP or CUDA file"]);

    let compiled = report(&scratch, "raw --compiled-only");
    assert!(
        !compiled.to_string().contains("never_compiled"),
        "{compiled}"
    );
    assert!(file(&compiled, "shapes.h").is_none());
    let text = quietly(gpupgo(&scratch, "report raw --show kernels.h")).stdout;
    assert!(
        text.contains("^ never compiled") && text.contains("lib::added"),
        "{text}"
    );

    // Once it is instantiated, clang finds the same lines and branches.
    build_and_run(&scratch, "mapped", "-DINSTANTIATE");
    let mapped = report(&scratch, "mapped --compiled-only");
    let [parsed, mapped] = [&both, &mapped].map(|it| file(it, "shapes.h").unwrap());
    for list in ["lines", "branches", "functions"] {
        let lines = |file: &Value| {
            Vec::from_iter(
                file[list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["line"].clone()),
            )
        };
        assert_eq!(lines(parsed), lines(mapped), "{list}");
    }
}
