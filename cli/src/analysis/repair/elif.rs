//! What the preprocessor skips before an `#elif` that it takes ends, for clang, on the next line.
//! That line would have no count.

use gpupgo_format::coverage::{Kind, Position, Span};

use crate::analysis::function::Function;

pub fn end_skips_at_elif(function: &mut Function) {
    for part in &mut function.parts {
        let text = part.file.text();
        for region in (part.regions.iter_mut()).filter(|it| it.kind == Kind::Skipped) {
            let Span { start, end } = region.span;
            // Empty lines end in column 1 too, and the last of those is meant.
            let is_conditional = text.is_some_and(|text| text.directive(start.line).is_some());
            if is_conditional && end.column == 1 && end.line > start.line {
                region.span.end = Position::new(end.line - 1, u32::MAX);
            }
        }
    }
}
