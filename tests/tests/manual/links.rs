//! Every link of the manual, and every mention of a page in the code, leads somewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gpupgo_tests::{files_under, tools};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{pages_under, read};

const CODE: [&str; 9] = [
    "bench", "cli", "cmake", "format", "plugin", "runtime", "setup", "sim", "tests",
];

fn pages() -> Vec<PathBuf> {
    let top = ["README.md", "CHANGELOG.md"].map(|name| tools::root().join(name));
    let others = ["docs", "bench", "examples"].map(pages_under);
    [top.to_vec(), others.concat()].concat()
}

/// The anchors that GitHub makes of a page's headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let (mut anchors, mut heading) = (BTreeSet::new(), String::new());
    for event in Parser::new(&read(page)) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.insert(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

/// Each file that the page links to, with the anchor or "".
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let mut links = Vec::new();
    for event in Parser::new_ext(&read(page), Options::ENABLE_TABLES) {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            && !dest_url.contains("://")
        {
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let file = match file {
                "" => page.to_owned(),
                _ => page.with_file_name(file),
            };
            links.push((file, anchor.to_owned()));
        }
    }
    links
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            if !(file.exists() && (anchor.is_empty() || anchors(&file).contains(&anchor))) {
                broken.push(format!("{}: {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_a_table_of_contents() {
    let contents = ["README.md", "docs/contributing/README.md"];
    let links = contents
        .map(|name| links(&tools::root().join(name)))
        .concat();
    let listed = BTreeSet::from_iter(links.iter().flat_map(|(file, _)| file.canonicalize()));
    for page in pages_under("docs") {
        let is_listed = listed.contains(&page.canonicalize().unwrap());
        assert!(
            is_listed,
            "{} is in neither of {contents:?}",
            page.display()
        );
    }
}

#[test]
fn every_page_that_the_code_mentions_exists() {
    let code = CODE.map(|folder| files_under(&tools::root().join(folder)));
    for file in [code.concat(), vec![tools::root().join("Makefile")]].concat() {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        let words = text.split(|it: char| !it.is_alphanumeric() && !"/.-_".contains(it));
        for word in words.map(|word| word.trim_end_matches('.')) {
            let is_page = word.starts_with("docs/") && word.ends_with(".md");
            let exists = || tools::root().join(word).exists();
            assert!(!is_page || exists(), "{} mentions {word}", file.display());
        }
    }
}
