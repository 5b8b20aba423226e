//! Refuses to test an old build. Cargo does not rebuild a library that a test only loads.

use std::fs;
use std::path::{Path, PathBuf};

use crate::tools;

/// Panics if a product in `directory`, or anything else that `make build` reads, has changed since.
pub(crate) fn assert_build_is_current(directory: &Path) {
    for path in entries(directory) {
        if path.ends_with("gpupgo") || path.extension().is_some_and(|it| it == "so") {
            assert_current(&path);
        }
    }
    let unlisted = ["cmake", "Cargo.toml", "Cargo.lock"].map(|name| tools::root().join(name));
    assert_not_newer(unlisted.into(), &tools::target_dir().join("built"));
}

/// Panics if one of the sources that cargo lists for `product` has changed since it was built.
///
/// A shim has no such list and needs none: the plugin notices an old one, and builds another.
pub fn assert_current(product: &Path) {
    let rule = fs::read_to_string(product.with_extension("d")).unwrap_or_default();
    let sources = prerequisites(&rule);
    let is_root = |source: &&PathBuf| source.ends_with("src/lib.rs");
    let manifests = sources.iter().filter(is_root).filter_map(|it| it.parent());
    let manifests = Vec::from_iter(manifests.map(|it| it.with_file_name("Cargo.toml")));
    assert_not_newer(sources, product);
    // An edit of these need not make cargo link the product again.
    assert_not_newer(manifests, &tools::target_dir().join("built"));
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// The files after the colon of a make rule, in which a backslash keeps a space.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    let words = rule.split_whitespace().skip(1);
    words.map(|word| word.replace('\0', " ").into()).collect()
}

fn assert_not_newer(sources: Vec<PathBuf>, product: &Path) {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    for source in sources {
        // A build script may watch a whole directory, as the shim's does.
        assert_not_newer(entries(&source), product);
        assert!(
            modified(&source) <= modified(product),
            "the build is out of date: {} is newer than {}; run `make build`",
            source.display(),
            product.display(),
        );
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::Scratch;

    #[test]
    #[should_panic = "a folder/new.cpp is newer than"]
    fn a_source_that_changed_after_the_build_is_named() {
        let scratch = Scratch::new("freshness");
        let folder = scratch.path("a folder");
        fs::create_dir(&folder).unwrap();
        let [old, new, product] =
            ["old.rs", "a folder/new.cpp", "libx.so"].map(|name| scratch.write(name, ""));
        for (path, age) in [(&old, 30), (&folder, 30), (&product, 20), (&new, 10)] {
            let time = SystemTime::now() - Duration::from_secs(age);
            fs::File::open(path).unwrap().set_modified(time).unwrap();
        }
        let [target, old, folder] =
            [&product, &old, &folder].map(|it| it.display().to_string().replace(' ', "\\ "));
        scratch.write("libx.d", format!("{target}: {old} {folder}\n"));
        assert_current(&product);
    }
}
