//! Expands the `%` specifiers of a profile's file name as LLVM does.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

/// What the specifiers stand for.
pub struct Context {
    pub pid: u32,
    pub host: String,
    pub temporary_dir: Option<Vec<u8>>,
    pub build_id: Option<Vec<u8>>,
    /// Shared by the processes whose counts belong in one file.
    pub signature: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Expanded {
    pub path: PathBuf,
    /// Whether counts are added to the file's, or replace them.
    pub merges: bool,
}

impl Expanded {
    /// `LLVM_PROFILE_FILE=/dev/null` is the usual way to ask for no profile.
    pub fn is_discarded(&self) -> bool {
        (self.path.metadata()).is_ok_and(|file| file.file_type().is_char_device())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("%t needs TMPDIR to be set")]
    NoTemporaryDir,
    #[error("%b needs a program that has a build ID")]
    NoBuildId,
    #[error("%m can appear only once")]
    SecondMerge,
}

pub fn expand(pattern: &[u8], context: &Context) -> Result<Expanded, PatternError> {
    let mut path = Vec::new();
    let mut merges = false;
    let mut rest = pattern;
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        path.extend(&rest[..percent]);
        rest = &rest[percent + 1..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let mut length = 1;
        match (digits, rest.get(digits)) {
            (0, Some(b'p')) => path.extend(context.pid.to_string().bytes()),
            (0, Some(b'h')) => path.extend(context.host.bytes()),
            (0, Some(b't')) => {
                let dir = context.temporary_dir.as_ref();
                path.extend(dir.ok_or(PatternError::NoTemporaryDir)?);
                path.push(b'/');
            }
            (0, Some(b'b')) => {
                let id = context.build_id.as_ref().ok_or(PatternError::NoBuildId)?;
                path.extend(id.iter().flat_map(|it| format!("{it:02x}").into_bytes()));
            }
            (_, Some(b'm')) if merges => return Err(PatternError::SecondMerge),
            (_, Some(b'm')) => {
                let pool = String::from_utf8_lossy(&rest[..digits]).parse();
                let pool = pool.unwrap_or(1).max(1);
                path.extend(format!("{}_{}", context.signature, context.pid % pool).bytes());
                merges = true;
                length += digits;
            }
            // Any other specifier is dropped, `%c` among them.
            _ => {}
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    path.extend(rest);
    let path = OsString::from_vec(path).into();
    Ok(Expanded { path, merges })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context() -> Context {
        Context {
            pid: 1234,
            host: "node7".into(),
            temporary_dir: Some(b"/scratch".to_vec()),
            build_id: Some(vec![0x0a, 0xff]),
            signature: 99,
        }
    }

    #[test]
    fn specifiers_expand() {
        for (pattern, path, merges) in [
            ("a b/é.profraw", "a b/é.profraw", false),
            ("%h/%p-%p", "node7/1234-1234", false),
            ("%tx", "/scratch/x", false),
            ("%b.raw", "0aff.raw", false),
            ("x_%m", "x_99_0", true),
            ("%4m.raw", "99_2.raw", true),
            ("%100m", "99_34", true),
            ("%0m", "99_0", true),
            ("a%cb", "ab", false),
            ("a%zb%%c%", "abc", false),
            ("%12p", "2p", false),
        ] {
            let expected = Expanded {
                path: path.into(),
                merges,
            };
            assert_eq!(
                expand(pattern.as_bytes(), &context()),
                Ok(expected),
                "{pattern}"
            );
        }
    }

    #[test]
    fn what_llvm_refuses_is_refused() {
        let bare = Context {
            temporary_dir: None,
            build_id: None,
            ..context()
        };
        assert_eq!(expand(b"%t", &bare), Err(PatternError::NoTemporaryDir));
        assert_eq!(expand(b"%b", &bare), Err(PatternError::NoBuildId));
        assert_eq!(expand(b"%m%2m", &bare), Err(PatternError::SecondMerge));
    }
}
