//! Reads the lines that a unified diff adds.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

/// The text of each, by its number in the new file.
pub type Added<'a> = BTreeMap<u32, &'a [u8]>;

/// By the new file's path, as the diff gives it.
pub fn read(diff: &[u8]) -> Result<BTreeMap<PathBuf, Added<'_>>> {
    let diff = diff.strip_prefix(b"\xef\xbb\xbf").unwrap_or(diff);
    let lines = diff.split_inclusive(|&byte| byte == b'\n');
    let mut lines = (1..).zip(lines.map(<[u8]>::trim_ascii_end));
    let (mut files, mut path) = (BTreeMap::<_, Added>::new(), None);
    let mut is_diff = diff.trim_ascii().is_empty();
    while let Some((at, line)) = lines.next() {
        is_diff |= [&b"diff --git "[..], b"+++ ", b"Submodule "]
            .iter()
            .any(|it| line.starts_with(it));
        ensure!(
            !line.starts_with(b"@@@ "),
            "line {at} is of a merge's combined diff"
        );
        ensure!(
            at > 1 || !line.contains(&b'\r'),
            "its lines end in CR alone; save it with LF or CRLF"
        );
        if let Some(name) = line.strip_prefix(b"+++ ") {
            path = Some(unquoted(name));
        } else if let Some(ranges) = line.strip_prefix(b"@@ -") {
            let hunk = path.clone().zip(hunk(ranges));
            let (path, [mut old, mut number, mut new]) =
                hunk.with_context(|| format!("line {at} is no hunk of a file"))?;
            let added = files.entry(path).or_default();
            while old > 0 || new > 0 {
                let line = lines.next().map(|it| it.1);
                // An editor may strip the space from an empty line of context.
                let (takes_old, takes_new) = match line.map(|it| it.first().unwrap_or(&b' ')) {
                    Some(b' ') if old > 0 && new > 0 => (1, 1),
                    Some(b'-') if old > 0 => (1, 0),
                    Some(b'+') if new > 0 => (0, 1),
                    Some(b'\\') => (0, 0),
                    _ => bail!("the hunk at line {at} has other lines than its header says"),
                };
                added.extend(line.and_then(|it| Some((number, it.strip_prefix(b"+")?))));
                (old, new) = (old - takes_old, new - takes_new);
                number = number.saturating_add(takes_new);
            }
        }
    }
    ensure!(
        is_diff,
        "it is no unified diff; save that of `git diff`, as UTF-8 and without colour"
    );
    files.retain(|_, added| !added.is_empty());
    Ok(files)
}

/// From `1,2 +3,4 @@`: the number of old lines, the first new line, and the number of new ones.
fn hunk(ranges: &[u8]) -> Option<[u32; 3]> {
    let mut words = ranges.split(|&byte| byte == b' ');
    let mut range = || {
        let word = str::from_utf8(words.next()?).ok()?;
        let (first, count) = word.split_once(',').unwrap_or((word, "1"));
        first.parse().ok().zip(count.parse().ok())
    };
    let ((_, old), (first, new)) = range().zip(range())?;
    Some([old, first, new])
}

/// A tab ends a name. Git puts an unusual one in quotes, with C's escapes.
fn unquoted(name: &[u8]) -> PathBuf {
    let Some(mut rest) = name.strip_prefix(b"\"") else {
        let name = name.split(|&byte| byte == b'\t').next();
        return OsStr::from_bytes(name.unwrap_or_default()).into();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] | [b'"', ..] => return OsStr::from_bytes(&bytes).into(),
            [b'\\', a @ b'0'..=b'3', b, c, after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [b'\\', letter, after @ ..] => match b"abtnvfr".iter().position(|it| it == letter) {
                Some(index) => (7 + index as u8, after),
                None => (*letter, after),
            },
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "--- a/a b.h\t2020\n+++ b/a b.h\t2020\n@@ -3,3 +3,4 @@ f()\n\n--- x\n+++ y\n+z\n c\n\
        diff --git a/gone b/gone\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n\
        --- /dev/null\n+++ \"b/caf\\303\\251\\t.h\"\n@@ -0,0 +1 @@\n+new\n\\ No newline at end of file\n";

    #[test]
    fn added_lines_are_found_however_the_diff_was_saved() {
        let expected = BTreeMap::from([
            (
                "b/a b.h".into(),
                Added::from([(4, &b"++ y"[..]), (5, b"z")]),
            ),
            ("b/café\t.h".into(), Added::from([(1, &b"new"[..])])),
        ]);
        assert_eq!(read(DIFF.as_bytes()).unwrap(), expected);
        let from_windows = format!("\u{feff}{}", DIFF.replace('\n', "\r\n"));
        assert_eq!(read(from_windows.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn no_change_of_a_diff_adds_more_lines_than_it_has() {
        let diff = DIFF.as_bytes();
        for at in 0..diff.len() {
            for byte in b"+-@ ,09\"\\\n\r\t\xff" {
                let changed = [&diff[..at], &[*byte], &diff[at + 1..]].concat();
                let files = read(&changed).unwrap_or_default();
                assert!(files.values().flatten().count() <= DIFF.lines().count());
            }
            assert!(read(&diff[..at]).unwrap_or_default().len() <= 2);
        }
    }

    #[test]
    fn other_text_and_a_cut_diff_are_refused() {
        assert!(read(b"").unwrap().is_empty());
        assert!(
            read(
                format!("diff --git a b\n{DIFF}")
                    .replace('\n', "\r")
                    .as_bytes()
            )
            .is_err()
        );
        assert!(read(b"int main() {}\n").is_err());
        assert!(read(&DIFF.as_bytes()[..DIFF.find("+z").unwrap()]).is_err());
    }
}
