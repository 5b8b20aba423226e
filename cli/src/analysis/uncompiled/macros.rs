//! Expands macros, without which a parser cannot read a library's declarations.

use std::collections::HashMap;
use std::rc::Rc;

use gpupgo_format::coverage::Span;

use super::words::{self, Origin, Word};

/// Macros that multiply each other stop being expanded after this many words in one piece of code.
const MOST_WORDS: usize = 1 << 20;
const MOST_DEPTH: usize = 100;

const REST: &str = "__VA_ARGS__";

pub struct Macro {
    /// None if it takes no parentheses.
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Word>,
    /// The compiler or a system header is taken to define it so.
    pub is_assumed: bool,
}

#[derive(Clone, Default)]
pub struct Macros(HashMap<Rc<str>, Rc<Macro>>);

impl Macros {
    /// `words` are those after `#define`.
    pub fn define(&mut self, words: &[Word], is_assumed: bool) {
        let Some((name, rest)) = words.split_first() else {
            return;
        };
        let length = words::parenthesis(rest).filter(|_| rest[0].is_glued);
        let (head, body) = rest.split_at(length.unwrap_or(0));
        let names = head.split(|word| word.is(",")).map(|words| {
            let name = words.iter().find(|word| word.is_name());
            name.map_or(REST.into(), |name| name.text.clone())
        });
        let definition = Macro {
            parameters: length.map(|_| names.collect()),
            body: body.to_vec(),
            is_assumed,
        };
        self.0.insert(name.text.clone(), definition.into());
    }

    pub fn undefine(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&Macro> {
        self.0.get(name).map(|it| &**it)
    }

    pub fn expand(&self, words: &[Word]) -> Vec<Word> {
        let mut expansion = Expansion {
            macros: self,
            open: Vec::new(),
            room: MOST_WORDS,
        };
        expansion.of(words)
    }
}

struct Expansion<'a> {
    macros: &'a Macros,
    /// Those being expanded. One whose arguments are has an empty name, as they may use it again.
    open: Vec<Rc<str>>,
    room: usize,
}

impl Expansion<'_> {
    fn of(&mut self, mut rest: &[Word]) -> Vec<Word> {
        let mut result = Vec::with_capacity(rest.len());
        while let Some((word, after)) = rest.split_first() {
            let may_expand =
                self.room > 0 && self.open.len() < MOST_DEPTH && !self.open.contains(&word.text);
            let found = self.macros.get(&word.text).filter(|_| may_expand);
            let call = found.and_then(|it| match it.parameters {
                Some(_) => Some((it, words::parenthesis(after)?)),
                None => Some((it, 0)),
            });
            let Some((definition, length)) = call else {
                result.push(word.clone());
                rest = after;
                continue;
            };
            let arguments;
            (arguments, rest) = after.split_at(length);
            let span = word.span.joined(arguments.last().unwrap_or(word).span);
            let body = self.substituted(definition, arguments, span);
            self.room = self.room.saturating_sub(body.len() + 1);
            self.open.push(word.text.clone());
            result.extend(self.of(&body));
            self.open.pop();
        }
        result
    }

    /// `call` is the arguments in their parentheses.
    fn substituted(&mut self, definition: &Macro, call: &[Word], span: Span) -> Vec<Word> {
        let parameters = definition.parameters.as_deref().unwrap_or_default();
        let mut depth = 0;
        let inside = call.get(1..call.len().saturating_sub(1));
        let arguments = inside.unwrap_or_default().splitn(parameters.len(), |word| {
            depth += i32::from(word.is("(")) - i32::from(word.is(")"));
            depth == 0 && word.is(",")
        });
        let arguments = Vec::from_iter(arguments);
        let argument = |word: &Word| {
            let index = parameters.iter().position(|name| *name == word.text)?;
            Some(arguments.get(index).copied().unwrap_or_default())
        };
        let own = |word: &Word| Word {
            span,
            origin: Origin::MacroBody,
            ..word.clone()
        };
        let pastes = |words: &[Word]| matches!(words, [a, b, ..] if a.is("#") && b.is("#"));

        let (mut result, mut rest) = (Vec::<Word>::new(), &definition.body[..]);
        while !rest.is_empty() && result.len() < self.room {
            let is_pasted = pastes(rest);
            let Some((word, after)) = rest[2 * usize::from(is_pasted)..].split_first() else {
                break;
            };
            rest = after;
            let mut next = match argument(word) {
                Some(words) if is_pasted || pastes(rest) => words.to_vec(),
                Some(words) => {
                    self.open.push("".into());
                    let expanded = self.of(words);
                    self.open.pop();
                    expanded
                }
                None if word.is("#") && !rest.is_empty() => {
                    rest = &rest[1..];
                    words::of("\"\"").iter().map(own).collect()
                }
                None => vec![own(word)],
            };
            next.iter_mut()
                .for_each(|it| it.origin = it.origin.max(Origin::MacroArgument));
            match (result.last_mut().filter(|_| is_pasted), next.first()) {
                (Some(comma), None) if comma.is(",") => drop(result.pop()),
                (Some(last), Some(_)) if last.is_name() => {
                    last.text = format!("{}{}", last.text, next.remove(0).text).into();
                }
                _ => {}
            }
            result.extend(next);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(definitions: &[&str], code: &str) -> String {
        let mut macros = Macros::default();
        for definition in definitions {
            macros.define(&words::of(definition), false);
        }
        let words = macros.expand(&words::of(code));
        Vec::from_iter(words.iter().map(|word| &*word.text)).join(" ")
    }

    #[test]
    fn macros_expand_as_in_the_preprocessor() {
        let definitions = [
            "SELF SELF + ONE",
            "ONE (1)",
            "JOIN(a, b) a##b #a",
            "CALL(f, ...) f(0, ##__VA_ARGS__)",
        ];
        for (code, expected) in [
            ("SELF", "SELF + ( 1 )"),
            ("JOIN(O, NE) JOIN", "( 1 ) \"\" JOIN"),
            ("CALL(g)", "g ( 0 )"),
            ("CALL(CALL(h), (a, b), c)", "h ( 0 ) ( 0 , ( a , b ) , c )"),
        ] {
            assert_eq!(expanded(&definitions, code), expected);
        }
    }

    #[test]
    fn macros_that_double_each_other_come_to_an_end() {
        let doubling = Vec::from_iter((1..60).map(|n| format!("M{n} M{0} M{0}", n - 1)));
        let definitions = Vec::from_iter(doubling.iter().map(|it| &**it));
        assert!(expanded(&definitions, "M59").len() < 4 * MOST_WORDS);
    }
}
