//! Evaluates the condition of an `#if`.

use super::macros::Macros;
use super::predefined;
use super::words::{self, Word};

const MOST_DEPTH: usize = 200;

/// By rising precedence.
const OPERATORS: [&[&str]; 11] = [
    &["?"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The compiler's own tests of its features. It is taken to have all that `predefined` has no date for.
fn is_feature(name: &str) -> bool {
    name.starts_with("__has_") || name.starts_with("__cpp_") && !predefined::is_dated(name)
}

pub fn is_defined(name: &str, macros: &Macros) -> bool {
    macros.get(name).is_some() || is_feature(name)
}

/// One that cannot be read holds, so that its code is counted.
pub fn holds(mut rest: &[Word], macros: &Macros, has_include: &dyn Fn(&str) -> bool) -> bool {
    let mut settled = Vec::new();
    while let Some((word, after)) = rest.split_first() {
        rest = after;
        if word.is("defined") {
            let operand;
            (operand, rest) = rest.split_at(words::parenthesis(rest).unwrap_or(rest.len().min(1)));
            let is_defined = operand.iter().any(|name| is_defined(&name.text, macros));
            settled.extend(words::of(if is_defined { "1" } else { "0" }));
        } else if let Some(length) = words::parenthesis(rest).filter(|_| word.is("__has_include")) {
            let name = words::spelt(&rest[1..length - 1]);
            let is_there = !name.starts_with(['"', '<']) || has_include(&name);
            settled.extend(words::of(if is_there { "1" } else { "0" }));
            rest = &rest[length..];
        } else {
            settled.push(word.clone());
        }
    }
    // No feature is newer than the standard in use.
    let dated = |word: Word| match word.text.starts_with("__cpp_") && is_feature(&word.text) {
        true => macros.expand(&words::of("__cplusplus")),
        false => vec![word],
    };
    let words = Vec::from_iter(macros.expand(&settled).into_iter().flat_map(dated));
    let mut reader = Reader {
        rest: &words,
        depth: 0,
    };
    let value = reader.expression(0);
    value.filter(|_| reader.rest.is_empty()) != Some(0)
}

struct Reader<'a> {
    rest: &'a [Word],
    depth: usize,
}

impl Reader<'_> {
    fn expression(&mut self, least: usize) -> Option<i64> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < MOST_DEPTH)?;
        let mut left = self.operand()?;
        while let Some((level, operator)) = self.operator().filter(|it| it.0 >= least) {
            self.rest = &self.rest[operator.len()..];
            let right = self.expression(if operator == "?" { 0 } else { level + 1 })?;
            left = match operator {
                "?" => {
                    self.take().filter(|word| word.is(":"))?;
                    [self.expression(0)?, right][usize::from(left != 0)]
                }
                "||" => (left != 0 || right != 0).into(),
                "&&" => (left != 0 && right != 0).into(),
                "|" => left | right,
                "^" => left ^ right,
                "&" => left & right,
                "==" => (left == right).into(),
                "!=" => (left != right).into(),
                "<" => (left < right).into(),
                "<=" => (left <= right).into(),
                ">" => (left > right).into(),
                ">=" => (left >= right).into(),
                "<<" => left.wrapping_shl(right as u32),
                ">>" => left.wrapping_shr(right as u32),
                "+" => left.wrapping_add(right),
                "-" => left.wrapping_sub(right),
                "*" => left.wrapping_mul(right),
                "/" => left.checked_div(right).unwrap_or(0),
                _ => left.checked_rem(right).unwrap_or(0),
            };
        }
        self.depth -= 1;
        Some(left)
    }

    /// The one that comes next, with its precedence.
    fn operator(&self) -> Option<(usize, &'static str)> {
        let ahead = String::from_iter(self.rest.iter().take(2).map(|word| &*word.text));
        let levels = OPERATORS.iter().enumerate();
        let all = levels.flat_map(|(level, own)| own.iter().map(move |&it| (level, it)));
        (all.filter(|it| ahead.starts_with(it.1))).max_by_key(|it| it.1.len())
    }

    fn operand(&mut self) -> Option<i64> {
        let word = self.take()?;
        let tightest = OPERATORS.len();
        Some(match &*word.text {
            "(" => {
                let value = self.expression(0)?;
                self.take().filter(|word| word.is(")")).and(Some(value))?
            }
            "!" | "not" => (self.expression(tightest)? == 0).into(),
            "-" => self.expression(tightest)?.wrapping_neg(),
            "~" => !self.expression(tightest)?,
            "+" => self.expression(tightest)?,
            "true" => 1,
            name if word.is_name() => {
                let asked;
                (asked, self.rest) = self
                    .rest
                    .split_at(words::parenthesis(self.rest).unwrap_or(0));
                // What is no feature of the language is a sanitizer, as a rule.
                let is_there = match name {
                    "__has_feature" => asked.iter().any(|it| it.text.starts_with("cxx_")),
                    _ => is_feature(name),
                };
                i64::from(is_there) * i64::from(i32::MAX)
            }
            number => {
                let digits = number.trim_end_matches(['u', 'U', 'l', 'L']);
                let digits = digits.replace('\'', "").to_lowercase();
                match digits.strip_prefix("0x") {
                    Some(digits) => u64::from_str_radix(digits, 16).ok()? as i64,
                    None => digits.parse().ok()?,
                }
            }
        })
    }

    fn take(&mut self) -> Option<Word> {
        self.rest.split_off_first().cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_have_the_preprocessors_values() {
        let mut macros = Macros::default();
        for definition in [
            "LEVEL 3",
            "__cplusplus 201703",
            "EMPTY",
            "AT_LEAST(n) (LEVEL >= n)",
        ] {
            macros.define(&words::of(definition), false);
        }
        for (condition, expected) in [
            ("0", false),
            ("ABSENT", false),
            ("defined EMPTY && !defined(ABSENT)", true),
            ("AT_LEAST(3) && !AT_LEAST(4)", true),
            ("1 + 2 * 3 != 7 || 1 << 4 != 0x10u", false),
            ("8 - 4 - 4", false),
            ("LEVEL > 2 ? 0 : 1", false),
            (
                "__has_builtin(__x) && __has_feature(cxx_rtti) && !__has_feature(memory_sanitizer)",
                true,
            ),
            ("__has_include(<a/b.h>) && !__has_include(\"c.h\")", true),
            ("__cpp_lambdas >= 200907L && !defined(__cpp_concepts)", true),
            ("__cpp_lib_chrono >= 201907", false),
            ("0 0", true),
        ] {
            let value = holds(&words::of(condition), &macros, &|name| name == "<a/b.h>");
            assert_eq!(value, expected, "{condition}");
        }
    }
}
