//! Clang maps what is written in a macro's arguments to the macro's parameter. So the lines of a
//! lambda or a branch that is written there have no region, and would take the count of the use.

use gpupgo_format::coverage::{Kind, Position, Span, Token, Tokens};

use crate::analysis::function::{Function, Part, Region};
use crate::model::Doubt;

const BRANCHING: [&[u8]; 8] = [
    b"if",
    b"for",
    b"while",
    b"switch",
    b"return",
    b"break",
    b"continue",
    b"catch",
];

/// Belongs after the uses have been widened over their arguments, and counted.
pub fn forget_macro_arguments(function: &mut Function) {
    for part in &mut function.parts {
        let mut hidden = Vec::new();
        for region in &part.regions {
            let Span { start, end } = region.span;
            if region.is_added
                && region.counts[0] > 0
                && start.line + 1 < end.line
                && is_use(part, region)
            {
                hidden.extend(blocks(part, region.span).into_iter().map(|span| Region {
                    kind: Kind::Code,
                    span,
                    counts: [-1; 2],
                    ..*region
                }));
            }
        }
        if !hidden.is_empty() {
            function.doubt.get_or_insert(Doubt::InMacroArgument);
        }
        part.regions.extend(hidden);
    }
}

fn is_use(part: &Part, added: &Region) -> bool {
    let is_system_macro = |it: &Region| it.span.is_empty() && it.span.start == added.span.start;
    match added.kind {
        Kind::Expansion(_) => true,
        Kind::Code => part
            .regions
            .iter()
            .any(|it| it.kind == Kind::Code && is_system_macro(it)),
        _ => false,
    }
}

/// The whole lines inside each outermost block that is a lambda's or that branches.
fn blocks(part: &Part, of_use: Span) -> Vec<Span> {
    let Some(text) = part.file.text() else {
        return Vec::new();
    };
    let (mut blocks, mut open) = (Vec::new(), Vec::new());
    let (mut parentheses, mut may_not_run, mut has_statement) = (0, false, false);
    let mut previous = &b""[..];
    for Token { text, span } in Tokens::new(text, of_use).skip(1) {
        match text {
            b"(" => parentheses += 1,
            b")" => parentheses -= 1,
            b"[" if matches!(previous, b"(" | b"," | b"=" | b")") => may_not_run = true,
            b";" => has_statement = true,
            b"{" => open.push(span.start),
            b"}" => {
                let start = open
                    .pop()
                    .filter(|_| open.is_empty() && has_statement && may_not_run);
                let start = start.filter(|start| start.line + 1 < span.start.line);
                let end = Position::new(span.start.line, 1);
                blocks.extend(start.map(|start| Span { start, end }));
                has_statement &= !open.is_empty();
            }
            _ => may_not_run |= BRANCHING.contains(&text),
        }
        if parentheses <= 0 {
            break;
        }
        previous = text;
    }
    blocks
}
