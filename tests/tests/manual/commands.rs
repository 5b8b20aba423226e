//! Runs the README and each guide as a script. `docs/contributing/testing.md` has the rules.

use std::path::Path;
use std::{env, fs, panic};

use gpupgo_tests::{Invocation, Scratch, files_under, tools};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use yaml_rust2::{Yaml, YamlLoader};

use crate::{pages_under, read};

/// What set-up names, and a page's commands may use.
const SETTINGS: [&str; 4] = ["ROCM_PATH", "CUDA_PATH", "IREE_3_14", "LLVM19_BIN"];

#[derive(Default)]
struct Step {
    commands: String,
    fails: bool,
    /// Lines that it must print, in this order.
    output: String,
}

/// `scratch` takes the files that the page shows, until the script moves them into place.
fn steps(page: &str, scratch: &Scratch) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    let step = |commands| Step {
        commands,
        ..Step::default()
    };
    let (mut comment, mut language, mut text) = (None, String::new(), String::new());
    let mut was_run = false;
    for event in Parser::new(page) {
        match event {
            Event::Html(html) => {
                let words = html.trim().trim_start_matches("<!--");
                let words = words.trim_end_matches("-->").trim();
                match words.strip_prefix("setup:") {
                    // `set -e` passes over a failure before `&&`.
                    Some(commands) => steps.push(step(format!("{commands} || exit"))),
                    None => comment = Some(words.to_owned()),
                }
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                text.clear();
                language = match kind {
                    CodeBlockKind::Fenced(name) => name.into_string(),
                    CodeBlockKind::Indented => String::new(),
                };
            }
            Event::Text(more) => text += &more,
            Event::End(TagEnd::CodeBlock) => {
                let comment = comment.take().unwrap_or_default();
                if comment.starts_with("not run: ") {
                    was_run = false;
                } else if let Some(name) = comment.strip_prefix("file: ") {
                    let kept = format!("file{}", steps.len());
                    scratch.write(&kept, &text);
                    steps.push(step(format!("mv \"$STEPS/{kept}\" {name}")));
                } else if language == "output" {
                    assert!(was_run, "no command is run for this output:\n{text}");
                    steps.last_mut().unwrap().output += &text;
                } else if language == "yaml" {
                    let job = YamlLoader::load_from_str(&text).unwrap();
                    let commands = commands_of_job(&job[0]);
                    assert!(!commands.is_empty(), "no commands in:\n{text}");
                    steps.extend(commands.into_iter().map(|it| step(format!("{it} || exit"))));
                } else if language == "sh" {
                    let fails = comment == "fails";
                    assert!(fails || comment.is_empty(), "unknown comment: {comment}");
                    steps.push(step(text.clone()));
                    (steps.last_mut().unwrap().fails, was_run) = (fails, true);
                }
            }
            _ => {}
        }
    }
    steps
}

/// GitHub's `run` values and GitLab's `script` items.
fn commands_of_job(node: &Yaml) -> Vec<String> {
    let command = |node: &Yaml| node.as_str().expect("a command").trim().to_owned();
    match node {
        Yaml::Array(items) => items.iter().flat_map(commands_of_job).collect(),
        Yaml::Hash(entries) => (entries.iter())
            .flat_map(|(key, value)| match key.as_str() {
                Some("run") => vec![command(value)],
                Some("script") => value.as_vec().unwrap().iter().map(command).collect(),
                _ => commands_of_job(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// One shell runs all steps, so that a variable or a directory carries over to the next.
fn script(steps: &[Step]) -> String {
    let mut script = String::from("set -e\n. \"$ACTIVATE\"\n");
    for (index, step) in steps.iter().enumerate() {
        let commands = &step.commands;
        script += &format!("exec > \"$STEPS/{index}.log\" 2>&1\n");
        script += &match step.fails {
            true => format!("set +e\n(set -e\n{commands}\n)\n[ $? != 0 ] || exit\nset -e\n"),
            false => format!("{commands}\n"),
        };
    }
    script
}

/// Whether `line` has the pieces between the ellipses of `pattern`, in order, however spaced.
fn matches(line: &str, pattern: &str) -> bool {
    let squeezed = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let mut line = &*squeezed(line);
    pattern.split('…').all(|piece| {
        let rest = line.split_once(&squeezed(piece));
        rest.map(|(_, rest)| line = rest).is_some()
    })
}

fn run(page: &Path) {
    let name = page.file_stem().unwrap().to_str().unwrap();
    let scratch = Scratch::new(&format!("manual-{name}"));
    let steps = steps(&read(page), &scratch);
    assert!(!steps.is_empty(), "{name} has no command that is run");

    // The README starts in the repository, and a guide among the examples.
    let work = scratch.path("work");
    fs::create_dir_all(work.join("examples")).unwrap();
    for example in files_under(&tools::root().join("examples")) {
        for folder in [&work, &work.join("examples")] {
            fs::copy(&example, folder.join(example.file_name().unwrap())).unwrap();
        }
    }
    let cmake = Path::new(&tools::setting("CMAKE")).with_file_name("");
    let path = format!("{}:{}", cmake.display(), env::var("PATH").unwrap());
    let mut shell = Invocation::new("bash")
        .arg(scratch.write("script.sh", script(&steps)))
        .current_dir(&work)
        .env("PATH", path)
        .env("STEPS", scratch.dir())
        .env("ACTIVATE", tools::target_dir().join("activate"))
        .env("TEST_PROGRAMS", tools::program(""))
        .env("LD_PRELOAD", tools::product("libgpupgo_sim_preload.so"))
        .env("GPUPGO_SIM_GPUS", "gfx942");
    for key in SETTINGS {
        shell = shell.env(key, tools::setting(key));
    }
    let outcome = shell.output();

    let log = |index| fs::read_to_string(scratch.path(&format!("{index}.log"))).ok();
    let logs = Vec::from_iter((0..steps.len()).map_while(log));
    for (index, (step, log)) in steps.iter().zip(&logs).enumerate() {
        let context = format!(
            "{}\n{}\n--- it printed:\n{log}",
            page.display(),
            step.commands
        );
        let is_last = index + 1 == logs.len();
        assert!(
            !is_last || outcome.status.success(),
            "a step went wrong in {context}"
        );
        let mut lines = log.lines();
        for expected in step.output.lines().filter(|line| !line.trim().is_empty()) {
            let is_printed = lines.any(|line| matches(line, expected));
            assert!(is_printed, "`{expected}` is not printed in {context}");
        }
    }
    assert_eq!(logs.len(), steps.len(), "the script stopped\n{outcome}");
}

/// `GPUPGO_TEST_PAGE=coverage` runs only that page.
#[test]
fn the_commands_work_as_they_are_written() {
    let mut pages = [
        vec![tools::root().join("README.md")],
        pages_under("docs/guides"),
    ]
    .concat();
    if let Some(only) = env::var_os("GPUPGO_TEST_PAGE") {
        pages.retain(|page| page.file_stem() == Some(&only));
        assert!(!pages.is_empty(), "there is no page {}", only.display());
    }
    pages.retain(|page| panic::catch_unwind(|| run(page)).is_err());
    assert!(pages.is_empty(), "these pages failed: {pages:?}");
}
