//! Where a macro is the whole arm of an `if constexpr`, and the region around ends with it, clang
//! gives the macro a region even if that arm was discarded. A macro with no branch then looks the
//! same either way.

use gpupgo_format::coverage::{Kind, Span, Tokens};

use crate::analysis::function::{Function, Part};
use crate::model::Doubt;

/// What is skipped from the end of the first arm on is the second.
pub fn drop_discarded_arms(function: &mut Function) {
    for index in 0..function.parts.len() {
        let part = &function.parts[index];
        let is_second = |skipped: &Span| words(part, *skipped).next() != Some(b"if");
        for skipped in Vec::from_iter(before_macro_arms(&function.parts, part).filter(is_second)) {
            let regions = &mut function.parts[index].regions;
            let dropped = Vec::from_iter(regions.extract_if(.., |it| it.span.start == skipped.end));
            for region in dropped {
                if let Kind::Expansion(inner) = region.kind {
                    function.parts[inner as usize].regions.clear();
                }
            }
        }
    }
}

/// Without an `else`, nothing tells.
pub fn forget_doubtful_arms(function: &mut Function) {
    for index in 0..function.parts.len() {
        let part = &function.parts[index];
        let is_only_arm = |skipped: &Span| words(part, *skipped).last() != Some(b"else");
        let doubtful = before_macro_arms(&function.parts, part).filter(is_only_arm);
        let starts = Vec::from_iter(doubtful.map(|skipped| skipped.end));
        for region in &mut function.parts[index].regions {
            if starts.contains(&region.span.start) && region.counts[0] > 0 {
                region.counts[0] = -1;
                function.doubt.get_or_insert(Doubt::MaybeDiscarded);
            }
        }
    }
}

/// The skipped regions that end at such a macro.
fn before_macro_arms(parts: &[Part], part: &Part) -> impl Iterator<Item = Span> {
    let ends_at_one = move |skipped: &Span| {
        let (start, end) = (skipped.end, part.extent.end);
        let mut own = (part.regions.iter()).filter(|it| it.span.start == start && !it.is_added);
        let arm = own.next().filter(|_| own.next().is_none());
        let name = arm.and_then(|arm| match arm.kind {
            Kind::Expansion(inner) if parts[inner as usize].regions.len() == 1 => Some(arm.span),
            Kind::Code if arm.span.is_empty() => Some(
                Tokens::new(part.file.text()?, Span { start, end })
                    .next()?
                    .span,
            ),
            _ => None,
        });
        let mut around = part.regions.iter().map(|region| region.span);
        name.is_some_and(|name| around.any(|it| it.start <= skipped.start && it.end == name.end))
    };
    let skipped = part.regions.iter().filter(|it| it.kind == Kind::Skipped);
    let has_code = move |skipped: &Span| words(part, *skipped).next().is_some_and(|it| it != b"#");
    (skipped.map(|region| region.span)).filter(move |it| has_code(it) && ends_at_one(it))
}

fn words<'a>(part: &Part<'a>, span: Span) -> impl Iterator<Item = &'a [u8]> {
    let tokens = part.file.text().map(|text| Tokens::new(text, span));
    tokens.into_iter().flatten().map(|token| token.text)
}
