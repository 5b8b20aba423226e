//! Where a function's whole body is a statement that has a counter, clang uses that counter for the
//! calls too. Such a body is a `try`, or a loop or a branch under an OpenMP directive.

use gpupgo_format::coverage::{Kind, Tokens};

use crate::analysis::function::Function;
use crate::model::Doubt;

/// The counter of every other function's calls.
const CALLS: usize = 0;

pub fn forget_shared_entry(function: &mut Function, uses_openmp: bool) {
    let first = function.regions().find(|it| it.1.kind == Kind::Code);
    let Some((_, &entry)) = first.filter(|it| it.1.counts[0] > 0) else {
        return;
    };
    let (part, expressions) = (&function.parts[0], &function.expressions);
    let terms = |counter| expressions.terms(counter);
    let word = (part.file.text()).and_then(|text| Tokens::new(text, part.extent).next());
    let is_right = match word.map(|it| it.text) {
        // Of a combined directive's functions, the outer ones map no more than the loop's extent.
        Some(b"for") => false,
        // The plugin repairs it, and then counts the calls as usual.
        Some(b"try") => function.calls == Some(entry.count(0)),
        _ if !uses_openmp && function.calls > Some(0) => true,
        _ => (function.regions()).any(|it| terms(it.1.counters[0]).contains_key(&CALLS)),
    };
    if is_right {
        return;
    }
    let shared = terms(entry.counters[0]);
    for region in function.parts.iter_mut().flat_map(|it| &mut it.regions) {
        for (count, &counter) in region.counts.iter_mut().zip(&region.counters) {
            if terms(counter).keys().any(|it| shared.contains_key(it)) {
                *count = -1;
            }
        }
    }
    function.calls = None;
    function.doubt.get_or_insert(Doubt::SharedEntry);
}
