//! The source files: one for each real file, by however many paths the compiler reached it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gpupgo_format::coverage::Text;

use super::paths::{Paths, tidied};

pub struct File {
    /// Tells it from the others.
    pub id: usize,
    /// Where it is now.
    pub path: PathBuf,
    /// As the compiler knew it.
    pub spelling: PathBuf,
    /// If it was compiled from memory, its text is here, and `path` is only its name.
    copy: Option<PathBuf>,
    pub is_ignored: bool,
    /// `--path-equivalence` may name another file than was compiled, such as the one before hipify.
    pub is_moved: bool,
    text: OnceCell<Option<Text>>,
}

impl File {
    pub fn with_text(text: Text) -> Self {
        Self {
            id: 0,
            path: PathBuf::new(),
            spelling: PathBuf::new(),
            copy: None,
            is_ignored: false,
            is_moved: false,
            text: Some(text).into(),
        }
    }

    /// Returns it with its real path.
    fn new(paths: &Paths, spelling: &Path) -> (PathBuf, Self) {
        let compiled = tidied(spelling);
        let (name, copy) = paths.given_name(&compiled).unzip();
        let compiled = name.unwrap_or(compiled);
        let moved = paths.moved(&compiled).filter(|_| copy.is_none());
        let is_moved = moved.is_some();
        let path = moved.unwrap_or_else(|| compiled.clone());
        let file = Self {
            id: 0,
            is_ignored: paths.ignores([&compiled, &path]),
            is_moved,
            text: OnceCell::new(),
            spelling: tidied(spelling),
            path,
            copy,
        };
        let real = (file.on_disk().canonicalize()).unwrap_or_else(|_| file.path.clone());
        (real, file)
    }

    pub fn text(&self) -> Option<&Text> {
        let read = || fs_err::read(self.on_disk()).ok().map(Text::new);
        let read_if_plain = || self.on_disk().is_file().then(read).flatten();
        self.text.get_or_init(read_if_plain).as_ref()
    }

    pub fn on_disk(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.path)
    }

    pub fn shown(&self) -> Option<&Path> {
        (!self.is_ignored).then_some(&self.path)
    }
}

pub struct Sources<'a> {
    paths: &'a Paths<'a>,
    files: Vec<File>,
    by_real_path: HashMap<PathBuf, usize>,
    by_spelling: HashMap<&'a OsStr, usize>,
}

impl<'a> Sources<'a> {
    /// `spellings` are all the paths that will be asked for, as the compiler knew them.
    pub fn new(paths: &'a Paths, spellings: impl Iterator<Item = &'a Path>) -> Self {
        let mut by_real_path = BTreeMap::<_, Vec<_>>::new();
        for spelling in BTreeSet::from_iter(spellings.map(Path::as_os_str)) {
            let (real, file) = File::new(paths, spelling.as_ref());
            by_real_path.entry(real).or_default().push((spelling, file));
        }

        let (mut files, mut by_spelling) = (Vec::new(), HashMap::new());
        let numbered = by_real_path.keys().cloned().zip(0..).collect();
        for (id, spellings) in by_real_path.into_values().enumerate() {
            by_spelling.extend(spellings.iter().map(|&(spelling, _)| (spelling, id)));
            let links = |file: &File| file.path.ancestors().filter(|it| it.is_symlink()).count();
            let most_direct = spellings.into_iter().map(|it| it.1).min_by_key(links);
            files.extend(most_direct.map(|file| File { id, ..file }));
        }
        Self {
            paths,
            files,
            by_real_path: numbered,
            by_spelling,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &File> {
        self.files.iter()
    }

    /// Any file, with its real path, and with its number if a mapping names it.
    pub fn locate(&self, spelling: &Path) -> (PathBuf, Option<usize>, File) {
        let (real, file) = File::new(self.paths, spelling);
        let id = self.by_real_path.get(&real).copied();
        let known = id.map(|id| File::new(self.paths, &self.files[id].spelling).1);
        (real, id, known.unwrap_or(file))
    }

    pub fn extend(&mut self, located: Vec<File>) {
        self.files.extend(located);
    }

    pub fn file(&self, spelling: &Path) -> &File {
        &self.files[self.by_spelling[spelling.as_os_str()]]
    }

    /// Where the text of each file is that has only a name.
    pub fn copies(&self) -> BTreeMap<PathBuf, PathBuf> {
        let copy = |file: &File| Some((file.path.clone(), file.copy.clone()?));
        self.files.iter().filter_map(copy).collect()
    }

    /// Each file's text, by its path in the report. One that cannot be read has none.
    pub fn into_texts(self, wanted: &BTreeSet<&PathBuf>) -> BTreeMap<PathBuf, Option<Text>> {
        let files = (self.files.into_iter()).filter(|file| wanted.contains(&file.path));
        let text = |file: File| {
            file.text();
            (file.path, file.text.into_inner().flatten())
        };
        files.map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;

    use super::*;

    #[test]
    fn paths_are_moved_by_whole_parts_and_ignored_under_either_name() {
        let moves = [("/old/k.hip", "/cuda/k.cu"), ("/old/", "/new")];
        let paths = Paths {
            ignored: &[Regex::new("^/old/tests|^/new/third").unwrap()],
            included: &[],
            equivalences: &moves.map(|(from, to)| (from.into(), to.into())),
            stored: &BTreeMap::new(),
        };
        let cases = [
            ("/old/k.hip", Some("/cuda/k.cu")),
            ("/old/tests/../a.h", Some("/new/a.h")),
            ("/older/a.h", Some("/older/a.h")),
            ("/old/tests/a.h", None),
            ("/old/third/a.h", None),
        ];
        let sources = Sources::new(&paths, cases.iter().map(|case| case.0.as_ref()));
        for (compiled, shown) in cases {
            let found = sources.file(compiled.as_ref()).shown();
            assert_eq!(found.and_then(Path::to_str), shown);
        }
    }
}
