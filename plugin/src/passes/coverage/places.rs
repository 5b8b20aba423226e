//! Moves a branch from where debug information has it to where the coverage mapping does.
//!
//! Debug information obeys `#line` and `-fdebug-prefix-map`. The mapping does neither.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gpupgo_format::coverage::{Kind, Position, Region, extent};
use gpupgo_format::names::name_ref;

use super::mappings::Mappings;
use super::sources::Source;
use crate::llvm::Location;

impl Mappings<'_> {
    /// The line that the function of this name starts on.
    pub fn first_line(&self, name: &[u8]) -> Option<u32> {
        let function = self.functions.get(&name_ref(name))?;
        Some(extent(&function.regions.lists[0]).start.line)
    }

    /// The place of a branch of that function. One in a macro has the place of the macro's use.
    pub fn place(&self, name: &[u8], debug: Location) -> Location {
        let Some(function) = self.functions.get(&name_ref(name)) else {
            return debug;
        };
        let sources = self.sources(function);
        let file = Path::new(OsStr::from_bytes(&debug.file)).file_name();
        let located = |source: &Source, at: Position| Location {
            file: source.path.as_os_str().as_bytes().into(),
            line: at.line,
            column: at.column,
        };
        for (source, list) in sources.iter().zip(&function.regions.lists) {
            let extent = extent(list);
            let lines = extent.start.line..=extent.end.line;
            let mut real = real_lines(source, *lines.end(), file, debug.line);
            if let Some(line) = real.find(|line| lines.contains(line)) {
                let at = Position::new(line, debug.column);
                return located(source, start_of_condition(list, at).unwrap_or(at));
            }
        }
        // It is outside the body, as a default argument is.
        match sources.iter().find(|it| it.path.file_name() == file) {
            Some(source) => located(source, Position::new(debug.line, debug.column)),
            None => debug,
        }
    }
}

/// The lines of `source`, up to `last`, that the compiler takes for `line` of `file`.
fn real_lines(
    source: &Source,
    last: u32,
    file: Option<&OsStr>,
    line: u32,
) -> impl Iterator<Item = u32> {
    // Where each stretch starts, what that line is taken for, and in which file.
    let mut stretches = vec![(1, 1, source.path.file_name())];
    for (number, directive) in source.directives_before(last) {
        let words = directive.strip_prefix(b"line").unwrap_or(directive);
        let mut parts = words.split(|&byte| byte == b'"');
        let digits = parts.next().and_then(|it| str::from_utf8(it).ok());
        let digits = digits.and_then(|it| it.split_whitespace().next());
        if let Some(taken_for) = digits.and_then(|it| it.parse::<u32>().ok()) {
            let named = parts.next().map(|it| Path::new(OsStr::from_bytes(it)));
            let file = named.map_or(stretches[stretches.len() - 1].2, Path::file_name);
            stretches.push((number + 1, taken_for, file));
        }
    }
    let ends = stretches[1..].iter().map(|it| it.0).chain([u32::MAX]);
    let real = stretches.iter().zip(ends).filter_map(|(stretch, end)| {
        let &(start, taken_for, own_file) = stretch;
        let real = start.checked_add(line.checked_sub(taken_for)?)?;
        (own_file == file && real < end).then_some(real)
    });
    Vec::from_iter(real).into_iter()
}

/// Where the condition around `at` starts, if that is on an earlier line.
fn start_of_condition(list: &[Region], at: Position) -> Option<Position> {
    let around = |it: &&Region| matches!(it.kind, Kind::Branch(_)) && it.span.holds(at);
    let start = list.iter().rfind(around)?.span.start;
    (start.line < at.line).then_some(start)
}
