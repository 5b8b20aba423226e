//! After a block that may jump out, clang puts a gap before the next statement, so that its line
//! does not take the count of the code around. It forgets that after some, such as a loop in a switch.

use std::collections::HashSet;

use gpupgo_format::coverage::{Kind, Position, Span, Text};

use crate::analysis::function::{Function, Region};

pub fn add_missing_gaps(function: &mut Function) {
    for part in &mut function.parts {
        let Some(text) = part.file.text() else {
            continue;
        };
        let gaps = part.regions.iter().filter(|it| it.kind == Kind::Gap);
        let mut ends = HashSet::<_>::from_iter(gaps.map(|gap| gap.span.end));
        let gap_before = |region: &Region| {
            let end = region.span.start;
            let is_code = matches!(region.kind, Kind::Code | Kind::Expansion(_));
            (is_code && follows_block(text, end, part.extent) && ends.insert(end)).then(|| Region {
                kind: Kind::Gap,
                span: Span {
                    start: Position::new(end.line - 1, u32::MAX),
                    end,
                },
                is_added: true,
                ..*region
            })
        };
        let added = Vec::from_iter(part.regions.iter().filter_map(gap_before));
        part.regions.extend(added);
    }
}

/// Whether `at` is the first token of its line, and the line of code before ends with a brace.
fn follows_block(text: &Text, at: Position, within: Span) -> bool {
    let earlier = (within.start.line..at.line).rev();
    let mut earlier = earlier.map(|line| text.line(line).trim_ascii());
    let is_code = |line: &&[u8]| !line.is_empty() && !line.starts_with(b"//");
    text.split(at).0.trim_ascii().is_empty()
        && earlier.find(is_code).is_some_and(|it| it.ends_with(b"}"))
}
