//! The reference has every subcommand and option that `--help` lists.

use gpupgo_tests::{Invocation, tools};

use crate::read;

fn help(words: &[&str]) -> String {
    let command = Invocation::new(tools::product("gpupgo")).args(words);
    command.arg("-h").succeed().stdout
}

/// The lines under a heading of the help.
fn section<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading);
    lines.skip(1).take_while(|line| !line.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '-')
}

#[test]
fn every_subcommand_and_option_is_described() {
    let page = |name| read(&tools::root().join("docs/reference").join(name));
    let reference = page("command.md") + &page("report.md");
    let top = help(&[]);
    let subcommands = section(&top, "Commands:").filter_map(|line| line.split_whitespace().next());
    let mut names = Vec::new();
    for subcommand in subcommands.filter(|&name| name != "help") {
        let help = help(&[subcommand]);
        let lines = section(&help, "Options:");
        let options = lines.filter_map(|line| words(line).find(|word| word.starts_with("--")));
        names.extend(options.chain([subcommand]).map(str::to_owned));
    }
    assert!(names.iter().any(|name| name == "--format"), "{names:?}");
    names.retain(|name| name != "--help" && !words(&reference).any(|word| word == name));
    assert!(names.is_empty(), "docs/reference lacks {names:?}");
}
