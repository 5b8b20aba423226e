//! Reads line counts through stock `llvm-cov`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::process::Invocation;
use crate::profile::Profile;
use crate::scratch::read_text;
use crate::tools;

/// How often each line ran.
#[derive(Clone, Debug)]
pub struct Coverage {
    files: BTreeMap<PathBuf, BTreeMap<usize, u64>>,
}

impl Coverage {
    /// Maps a profile onto the sources of some code objects. A warning is a failure.
    pub fn read(objects: &[PathBuf], profile: &Profile) -> Self {
        let exported = Invocation::new(tools::llvm("llvm-cov"))
            .args(["export", "--format=lcov", "--instr-profile"])
            .arg(&profile.path)
            .args(objects.iter().map(|o| format!("--object={}", o.display())))
            .succeed();
        assert!(exported.stderr.is_empty(), "llvm-cov warns\n{exported}");
        Self::from_lcov(&exported.stdout)
    }

    pub fn from_lcov(lcov: &str) -> Self {
        let mut files = BTreeMap::new();
        for section in lcov.split("end_of_record") {
            if let Some(file) = section.lines().find_map(|line| line.strip_prefix("SF:")) {
                let lines = section.lines().filter_map(parse_line).collect();
                files.insert(PathBuf::from(file), lines);
            }
        }
        Self { files }
    }

    /// The count of a line, numbered from 1, of the file whose path ends in `file`. It is `None`
    /// where there is no code.
    pub fn line(&self, file: impl AsRef<Path>, line: usize) -> Option<u64> {
        let (_, lines) = self.files.iter().find(|(path, _)| path.ends_with(&file))?;
        lines.get(&line).copied()
    }

    /// Asserts that each line that ends in a comment such as `// runs 3 * 70 + 1` ran that often,
    /// in `sources` and in the headers beside them that hold code.
    pub fn assert_matches_comments(&self, sources: &[PathBuf]) {
        let is_near = |file: &&PathBuf| sources.iter().any(|s| s.parent() == file.parent());
        let files: BTreeSet<_> = self.files.keys().filter(is_near).chain(sources).collect();
        let mut checked = 0;
        let mut wrong = Vec::new();
        for file in files {
            for (number, line) in (1..).zip(read_text(file).lines()) {
                let Some((_, formula)) = line.split_once("// runs ") else {
                    continue;
                };
                checked += 1;
                let count = self.line(file, number);
                if count != Some(evaluate(formula)) {
                    let place = file.display();
                    wrong.push(format!("{place}:{number} ran {count:?}, not {formula}"));
                }
            }
        }
        assert!(checked > 0, "{sources:?} state no counts");
        assert!(wrong.is_empty(), "wrong counts:\n{}", wrong.join("\n"));
    }
}

fn parse_line(line: &str) -> Option<(usize, u64)> {
    let (number, count) = line.strip_prefix("DA:")?.split_once(',')?;
    Some((number.parse().ok()?, count.parse().ok()?))
}

/// Evaluates sums and differences of products.
pub(crate) fn evaluate(formula: &str) -> u64 {
    let number = |text: &str| -> i64 {
        let parsed = text.replace(' ', "").parse();
        parsed.unwrap_or_else(|_| panic!("cannot evaluate `{formula}`"))
    };
    let terms = formula.replace('-', "+-");
    let product = |term: &str| term.split('*').map(number).product::<i64>();
    let total: i64 = terms.split('+').map(product).sum();
    total.try_into().expect("a count is not negative")
}

#[cfg(test)]
mod tests {
    #[test]
    fn products_bind_before_sums() {
        assert_eq!(super::evaluate("2 + 3 * 4 * 5 - 6 * 7"), 20);
    }
}
