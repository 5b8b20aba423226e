//! Numbers the places that a block map names, and leaves out those inside system headers.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gpupgo_format::blocks::Place;
use gpupgo_format::coverage::unit::Unit;
use inkwell::module::Module;

use crate::llvm::Frame;

/// Coverage ignores it, so a report looks for the file under its old name.
const DEBUG_PREFIX_MAP: &[u8] = b"-fdebug-prefix-map=";

pub struct Places<'ctx> {
    unit: Unit,
    /// Each new prefix, with the old.
    prefixes: Vec<(Vec<u8>, Vec<u8>)>,
    files: Vec<Vec<u8>>,
    /// By the path in the debug information: the index, and whether it is a system header.
    known_files: HashMap<Vec<u8>, (usize, bool)>,
    places: Vec<Place>,
    numbers: HashMap<Place, usize>,
    lines: HashMap<Frame<'ctx>, Option<usize>>,
}

impl<'ctx> Places<'ctx> {
    /// No module says which headers are the system's, so that is taken from the command line.
    pub fn new(module: &Module) -> Self {
        let arguments = Vec::from_iter(std::env::args_os());
        let arguments = Vec::from_iter(arguments.iter().map(|it| it.as_bytes()));
        let directory = std::env::current_dir().unwrap_or_default();
        let prefixes = arguments.iter().rev().filter_map(|argument| {
            let map = argument.strip_prefix(DEBUG_PREFIX_MAP)?;
            let (old, new) = map.split_at(map.iter().position(|&byte| byte == b'=')?);
            let coverage = [b"-fcoverage-prefix-map=", map].concat();
            (!arguments.contains(&&coverage[..])).then(|| (new[1..].to_vec(), old.to_vec()))
        });
        Self {
            unit: Unit::new(
                &directory,
                module.get_source_file_name().to_bytes(),
                &arguments,
            ),
            prefixes: prefixes.collect(),
            files: Vec::new(),
            known_files: HashMap::new(),
            places: Vec::new(),
            numbers: HashMap::new(),
            lines: HashMap::new(),
        }
    }

    pub fn of_line(&mut self, frame: Option<Frame<'ctx>>) -> Option<usize> {
        let frame = frame?;
        if let Some(&known) = self.lines.get(&frame) {
            return known;
        }
        let place = self.number(frame, false);
        self.lines.insert(frame, place);
        place
    }

    pub fn of_column(&mut self, frame: Option<Frame<'ctx>>) -> Option<usize> {
        self.number(frame?, true)
    }

    pub fn is_in_system_header(&mut self, frame: Frame<'ctx>) -> bool {
        self.file(frame.read().0.file).1
    }

    /// Code of a system header is charged to the line that called it, if there is one.
    fn number(&mut self, frame: Frame<'ctx>, has_column: bool) -> Option<usize> {
        let (location, caller) = frame.read();
        let (file, is_system) = self.file(location.file);
        if location.line == 0 || is_system && caller.is_some() {
            return match has_column {
                true => self.of_column(caller),
                false => self.of_line(caller),
            };
        }
        let place = Place {
            file,
            line: location.line,
            column: if has_column { location.column } else { 0 },
            caller: match has_column {
                true => self.of_column(caller),
                false => self.of_line(caller),
            },
        };
        Some(*self.numbers.entry(place).or_insert_with(|| {
            self.places.push(place);
            self.places.len() - 1
        }))
    }

    fn file(&mut self, path: Vec<u8>) -> (usize, bool) {
        *self.known_files.entry(path).or_insert_with_key(|path| {
            let undo = |(new, old): &(Vec<u8>, Vec<u8>)| {
                Some([old, path.strip_prefix(&new[..])?].concat())
            };
            let path = self
                .prefixes
                .iter()
                .find_map(undo)
                .unwrap_or_else(|| path.clone());
            let is_system = is_system(&self.unit, OsStr::from_bytes(&path).as_ref());
            self.files.push(path);
            (self.files.len() - 1, is_system)
        })
    }

    pub fn finish(self) -> (Vec<Vec<u8>>, Vec<Place>) {
        (self.files, self.places)
    }
}

/// The deepest directory that holds the file decides.
fn is_system(unit: &Unit, file: &Path) -> bool {
    let depth = |directories: &[PathBuf]| {
        let around = directories.iter().filter(|it| file.starts_with(it));
        around.map(|it| it.components().count()).max()
    };
    let as_system = depth(&unit.system_directories);
    file != unit.source && as_system.is_some() && as_system >= depth(&unit.directories)
}
