//! Where a function's body includes a system header, clang lists that file and writes no regions
//! for it. Each later list of regions then seems to be of the file before its own.

use gpupgo_format::coverage::{Kind, Position, Region, Regions, extent};

use crate::analysis::sources::File;

/// A list for each file, and whether they could all be told. If not, only the first has regions.
pub fn lists_by_file<'a>(mapping: &'a Regions, files: &[&File]) -> (Vec<&'a [Region]>, bool) {
    let mut left = mapping.lists.iter().map(|list| &list[..]).peekable();
    let mut lists = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let may_lack = index > 0 && left.len() < files.len() - index;
        let is_own = |list: &&[Region]| {
            !may_lack || !is_included(index, &lists, files) || covers_all(list, file)
        };
        let list = left.next_if(is_own).unwrap_or_default();
        lists.push(list);
    }
    let lacks_only_includes = mapping.lists.len() == 1
        || (1..lists.len()).all(|at| !lists[at].is_empty() || is_included(at, &lists, files));
    if !lacks_only_includes {
        lists[1..].fill(&[]);
    }
    (lists, lacks_only_includes)
}

/// Whether one of `lists` expands the file by `#include`, and not as a macro.
fn is_included(file: usize, lists: &[&[Region]], files: &[&File]) -> bool {
    lists.iter().zip(files).any(|(list, outer)| {
        let mut uses = (list.iter()).filter(|it| it.kind == Kind::Expansion(file as u32));
        uses.any(|it| {
            outer
                .text()
                .and_then(|text| text.directive(it.span.start.line))
                .is_some_and(|directive| directive.starts_with(b"include"))
        })
    })
}

fn covers_all(list: &[Region], file: &File) -> bool {
    let (span, lines) = (extent(list), file.text().map(|text| text.line_count()));
    let last_line = span.end.line - u32::from(span.end.column == 1 && span.end.line > 0);
    span.start == Position::new(1, 1) && Some(last_line) == lines
}
