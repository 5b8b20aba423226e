//! Which of a profile's names is meant, where the command line has changed since the training.

use std::collections::BTreeSet;

/// Stands between the file and the name of an internal function.
pub const INTERNAL: char = ';';

/// Stands before the hash of the command line, in the name of a static kernel under -fgpu-rdc.
const UNIT: &str = ".intern.";

/// The only name among `known` that differs from this one in just that hash.
pub fn of_static_kernel<'k>(name: &str, known: &'k BTreeSet<String>) -> Option<&'k str> {
    let stem = &name[..name.rfind(UNIT)? + UNIT.len()];
    let later = known.range(stem.to_owned()..);
    match Vec::from_iter(later.take_while(|it| it.starts_with(stem)))[..] {
        [only] if only != name => Some(only),
        _ => None,
    }
}

/// The path among `known` that ends most like `path`. It must have the same name, and the same folder
/// if both name one, since many folders have a `kernels.hip`.
pub fn of_file<'k>(path: &str, known: &BTreeSet<&'k str>) -> Option<&'k str> {
    fn parts(path: &str) -> impl Iterator<Item = &str> {
        path.rsplit('/')
            .filter(|part| !["", ".", ".."].contains(part))
    }
    let likeness = |other: &'k str| {
        let alike = parts(path).zip(parts(other)).map(|(a, b)| a == b);
        let alike = Vec::from_iter(alike);
        let shared = alike.iter().take_while(|&&it| it).count();
        (shared > 0 && shared >= alike.len().min(2)).then_some((shared, other))
    };
    let mut ranked = Vec::from_iter(known.iter().copied().filter_map(likeness));
    ranked.sort_unstable();
    let (most, best) = ranked.pop().filter(|_| !known.contains(path))?;
    ranked
        .last()
        .is_none_or(|&(next, _)| next < most)
        .then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_found_only_where_there_is_no_doubt() {
        let find = |path, known: &[&'static str]| of_file(path, &known.iter().copied().collect());
        assert_eq!(find("/p/src/a.hip", &["src/a.hip"]), Some("src/a.hip"));
        assert_eq!(find("a.hip", &["../src/a.hip"]), Some("../src/a.hip"));
        assert_eq!(
            find("/new/x/s/a.hip", &["/old/x/s/a.hip", "/old/y/s/a.hip"]),
            Some("/old/x/s/a.hip")
        );
        assert_eq!(find("src/a.hip", &["src/a.hip", "/p/src/a.hip"]), None);
        assert_eq!(find("one/a.hip", &["two/a.hip", "one/b.hip"]), None);
        assert_eq!(find("a.hip", &["one/a.hip", "two/a.hip"]), None);
    }

    #[test]
    fn a_static_kernel_is_found_only_if_it_has_no_namesake() {
        let known = [
            "_ZL1av.intern.1",
            "_ZL1bv.intern.1",
            "_ZL1bv.intern.2",
            "_ZL1cv",
        ];
        let known = known.map(String::from).into();
        let find = |name| of_static_kernel(name, &known);
        assert_eq!(find("_ZL1av.intern.7"), Some("_ZL1av.intern.1"));
        for name in [
            "_ZL1av.intern.1",
            "_ZL1bv.intern.7",
            "_ZL1cv.intern.7",
            "_ZL1av",
        ] {
            assert_eq!(find(name), None, "{name}");
        }
    }
}
