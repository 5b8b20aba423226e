//! The source files that a module's coverage mapping names.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gpupgo_format::coverage::Text;
use gpupgo_format::coverage::unit::PREFIX_MAPS;

pub struct Source {
    /// As the coverage report will know it.
    pub path: PathBuf,
    /// The same by whichever link it was reached, unless the build has hidden where it is.
    pub real_path: PathBuf,
    /// None if it cannot be read, as when it came from standard input.
    pub text: Option<Text>,
    directives: OnceCell<Vec<u32>>,
}

impl Source {
    /// `directory` is the one that clang joined `path` to.
    pub fn read(directory: &Path, path: &Path) -> Self {
        let as_typed = path.strip_prefix(directory).unwrap_or(path);
        let spellings = [path, as_typed];
        let mut candidates = (spellings.into_iter().flat_map(before_prefix_maps))
            .chain(spellings.map(Path::to_owned));
        // A pipe was emptied by the compiler, and would never end.
        let file = candidates.find(|candidate| candidate.is_file());
        // For NVPTX clang leaves the directory empty.
        let here = || std::env::current_dir().ok();
        let here = directory.as_os_str().is_empty().then(here).flatten();
        let path = here.unwrap_or_default().join(path);
        let is_plain = path.is_absolute() && !path.starts_with("/proc");
        let real_path = is_plain.then(|| path.canonicalize().ok()).flatten();
        Self {
            real_path: real_path.unwrap_or_else(|| path.clone()),
            path,
            text: file
                .and_then(|file| std::fs::read(file).ok())
                .map(Text::new),
            directives: OnceCell::new(),
        }
    }

    /// Each line before `line` that starts with `#`: its number, and what follows that sign.
    pub fn directives_before(&self, line: u32) -> impl DoubleEndedIterator<Item = (u32, &[u8])> {
        let find = || self.text.iter().flat_map(Text::directives).collect();
        let all = self.directives.get_or_init(find);
        let earlier = all[..all.partition_point(|&number| number < line)].iter();
        earlier.filter_map(|&number| Some((number, self.text.as_ref()?.directive(number)?)))
    }
}

/// What `path` may have been. The mapping holds only the new path, and no module says how to undo
/// the change, so it is taken from the compiler's own command line.
fn before_prefix_maps(path: &Path) -> Vec<PathBuf> {
    let undo = |argument: std::ffi::OsString| {
        let argument = argument.as_bytes();
        let map = (PREFIX_MAPS.iter()).find_map(|flag| argument.strip_prefix(flag.as_bytes()))?;
        let (old, new) = map.split_at(map.iter().position(|&byte| byte == b'=')?);
        let rest = path.as_os_str().as_bytes().strip_prefix(&new[1..])?;
        Some(std::ffi::OsStr::from_bytes(&[old, rest].concat()).into())
    };
    std::env::args_os().rev().filter_map(undo).collect()
}
