//! Tells which `constexpr` functions without code ran at compile time. Clang maps those just as it
//! maps the ones that nothing calls, so their names are sought in the code that is in use.

use std::collections::{BTreeMap, HashMap, HashSet};

use gpupgo_format::coverage::Position;

use super::evidence::State;
use super::syntax::Function;
use super::words::Word;

/// A file's words, and its functions as far as it was parsed.
pub struct Parsed<'a> {
    pub pieces: Vec<&'a [Word]>,
    pub functions: Vec<(&'a Function, Option<State>)>,
}

#[derive(Default)]
pub struct Constants<'a> {
    /// The names that code in use may call.
    called: HashSet<&'a str>,
    /// The names in what is sure to be a constant expression.
    constant: HashSet<&'a str>,
}

impl<'a> Constants<'a> {
    pub fn find(files: &[Parsed<'a>]) -> Self {
        let (mut found, mut waiting) = (Self::default(), Vec::new());
        let is_open = |it: &(&Function, _)| it.0.is_constexpr && it.1 == Some(State::Unused);
        if !files.iter().flat_map(|it| &it.functions).any(is_open) {
            return found;
        }
        for file in files {
            let named = file.functions.iter().filter(|it| it.0.lambda.is_none());
            let by_start = named.map(|it| (it.0.start, *it)).collect();
            let mut idle = HashMap::new();
            for words in &file.pieces {
                found.add(words, &by_start, &mut idle);
            }
            let open = by_start.into_values().filter(is_open);
            waiting.extend(open.map(|it| (it.0, idle.remove(&it.0.start).unwrap_or_default())));
        }
        loop {
            let evaluated = Vec::from_iter(waiting.extract_if(.., |it| found.has_run(it.0)));
            if evaluated.is_empty() {
                return found;
            }
            let names = evaluated.iter().flat_map(|it| &it.1);
            found.constant.extend(names);
        }
    }

    /// Of a function that has a mapping and no code.
    pub fn has_run(&self, function: &Function) -> bool {
        let name = &*function.own_name;
        let after_keyword = name.strip_prefix("operator");
        let is_operator = after_keyword
            .is_some_and(|it| !it.starts_with(|it: char| it.is_alphanumeric() || it == '_'));
        function.is_constexpr
            && match function.name.rsplit("::").nth(1) {
                _ if function.lambda.is_some() => true,
                // Its uses do not name it, but they need a constant of its class.
                Some(class) if is_operator && !function.is_template => {
                    self.constant.contains(class)
                }
                _ if is_operator => true,
                _ => {
                    let name = name.trim_start_matches('~');
                    self.called.contains(name) || self.constant.contains(name)
                }
            }
    }

    /// The words of each function that has no code go to `idle`, by its start.
    fn add(
        &mut self,
        words: &'a [Word],
        functions: &BTreeMap<Position, (&Function, Option<State>)>,
        idle: &mut HashMap<Position, Vec<&'a str>>,
    ) {
        let mut is_constant = false;
        for (at, word) in words.iter().enumerate() {
            let (name, place) = (&*word.text, word.span.start);
            is_constant &= name != ";";
            if !word.is_name() {
                continue;
            }
            let around = functions.range(..=place).next_back().map(|it| it.1);
            let around = around.filter(|it| place < it.0.body.end);
            let head = around.filter(|it| place < it.0.code.span.start);
            let idle_one = around.filter(|it| it.1 != Some(State::Compiled));
            if let Some((function, _)) = idle_one {
                idle.entry(function.start).or_default().push(name);
            }
            is_constant |= head.is_none() && matches!(name, "constexpr" | "static_assert");
            let text = |at: usize| words.get(at).map_or("", |it| &it.text);
            let may_call = match head {
                Some((own, _)) => own.own_name != name && matches!(text(at + 1), "(" | "<"),
                None => {
                    idle_one.is_none()
                        && !matches!(text(at.wrapping_sub(1)), "class" | "struct")
                        && !matches!(text(at + 1), "," | ">" | "&" | "*" | "::")
                }
            };
            self.constant.extend(is_constant.then_some(name));
            self.called.extend(may_call.then_some(name));
        }
    }
}
