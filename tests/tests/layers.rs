//! The modules of each crate form layers: none imports, even by way of others, one that imports it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use gpupgo_tests::{files_under, tools};

/// For each module at the top of a crate, the others that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// A file without its comments and its unit tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = text.lines().map(|line| line.split("//").next().unwrap());
    lines.collect::<Vec<_>>().join("\n")
}

fn first_word(text: &str) -> &str {
    let is_apart = |it: char| !it.is_alphanumeric() && it != '_';
    text.trim_start().split(is_apart).next().unwrap()
}

/// The first segment of a path, or of each path in a `{...}`.
fn first_segments(path: &str) -> Vec<&str> {
    let (mut depth, mut segments) = (0, vec![first_word(path)]);
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match character {
            _ if depth == 0 => break,
            '{' | ',' if depth == 1 => segments.push(first_word(&path[at + 1..])),
            _ => {}
        }
    }
    segments.retain(|segment| !segment.is_empty());
    segments
}

/// The module of each name that the crate's root takes from one.
fn reexports(root: &str) -> BTreeMap<&str, &str> {
    let mut modules = BTreeMap::new();
    for statement in root.split("use ").skip(1) {
        let path = statement.split(';').next().unwrap();
        let path = path.trim_start_matches("self::");
        if let Some((_, names)) = path.rsplit_once("::") {
            let names = first_segments(names).into_iter();
            modules.extend(names.map(|name| (name, first_word(path))));
        }
    }
    modules
}

fn imports(source: &Path) -> Imports {
    let root = code(&source.join("lib.rs"));
    let reexports = reexports(&root);
    let is_module = |name: &str| root.contains(&format!("mod {name};"));
    let mut imports = Imports::new();
    for file in files_under(source) {
        let path = file.strip_prefix(source).unwrap().to_str().unwrap();
        let module = first_word(path);
        if !path.ends_with(".rs") || path.ends_with("tests.rs") || !is_module(module) {
            continue;
        }
        let depth = path.trim_end_matches("/mod.rs").split('/').count();
        let code = code(&file).replace(&"super::".repeat(depth), "crate::");
        let names = code.split("crate::").skip(1).flat_map(first_segments);
        let used = names.filter_map(|name| match is_module(name) {
            true => Some(name),
            false => reexports.get(name).copied(),
        });
        let others = used.filter(|&it| it != module).map(str::to_owned);
        imports.entry(module.into()).or_default().extend(others);
    }
    imports
}

/// Removes the modules that lie on no cycle, from the top and from the bottom.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.retain(|it| before.contains_key(it));
            !used.is_empty() && before.values().any(|it| it.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_crate_has_an_import_cycle() {
    let manifest = fs::read_to_string(tools::root().join("Cargo.toml")).unwrap();
    let (_, members) = manifest.split_once("members = [").unwrap();
    let members = members.split(']').next().unwrap().split('"');
    let mut found = BTreeMap::new();
    for member in members.skip(1).step_by(2) {
        found.insert(member, imports(&tools::root().join(member).join("src")));
    }
    assert!(found["cli"]["commands"].contains("render"), "{found:?}");
    found.retain(|_, imports| {
        *imports = cycles(imports.clone());
        !imports.is_empty()
    });
    assert!(
        found.is_empty(),
        "modules that import each other: {found:#?}"
    );
}
