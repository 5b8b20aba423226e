//! An instruction's text, split into its name, operands and modifiers.

use super::Target;
use super::operand::parse_integer;
use super::{Lack, Operand};

/// Lowering takes each modifier that it honours. One that is left over fails the instruction, so none is silently ignored.
pub struct Statement<'a> {
    /// Without the suffixes that only name the encoding.
    pub name: &'a str,
    pub operands: Vec<Operand>,
    modifiers: Vec<&'a str>,
    /// The encoding's first dword.
    pub word: u32,
    pub target: Target,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str, word: u32, target: Target) -> Self {
        let mut depth = 0;
        let separates = move |c| {
            depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
            depth == 0 && matches!(c, ' ' | '\t' | ',')
        };
        let mut tokens = text.split(separates).filter(|token| !token.is_empty());
        let mut name = tokens.next().unwrap_or_default();
        for suffix in ["_dpp", "_sdwa", "_e32", "_e64"] {
            name = name.strip_suffix(suffix).unwrap_or(name);
        }
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for token in tokens {
            match Operand::parse(token) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(token),
            }
        }
        Self {
            name,
            operands,
            modifiers,
            word,
            target,
        }
    }

    pub fn exactly<const N: usize>(&self) -> Result<[Operand; N], Lack> {
        self.operands[..].try_into().map_err(|_| Lack::operands())
    }

    /// Takes a modifier such as `clamp`.
    pub fn flag(&mut self, name: &str) -> bool {
        let found = self.modifiers.iter().position(|modifier| *modifier == name);
        found.map(|index| self.modifiers.remove(index)).is_some()
    }

    /// Takes a modifier such as `dst_sel:WORD_1`.
    pub fn text(&mut self, name: &str) -> Option<&'a str> {
        let value = |modifier: &'a str| modifier.strip_prefix(name)?.strip_prefix(':');
        let index = self
            .modifiers
            .iter()
            .position(|modifier| value(modifier).is_some())?;
        value(self.modifiers.remove(index))
    }

    /// Takes a modifier such as `offset:16`.
    pub fn number(&mut self, name: &str) -> Result<Option<i64>, Lack> {
        self.text(name)
            .map(|text| parse_integer(text).ok_or_else(|| Lack::modifier(name)))
            .transpose()
    }

    /// Takes a modifier such as `quad_perm:[1,0,3,2]`.
    pub fn list(&mut self, name: &str) -> Result<Option<Vec<u8>>, Lack> {
        let parse = |text: &str| {
            text.trim_matches(['[', ']'])
                .split(',')
                .map(str::parse)
                .collect::<Result<_, _>>()
        };
        self.text(name)
            .map(|text| parse(text).map_err(|_| Lack::modifier(name)))
            .transpose()
    }

    /// Takes a modifier such as `op_sel:[1,0]`. Places that it does not list have the `default`.
    pub fn bits(&mut self, name: &str, default: bool) -> Result<[bool; 4], Lack> {
        let listed = self.list(name)?.unwrap_or_default();
        Ok(std::array::from_fn(|index| {
            listed.get(index).map_or(default, |&bit| bit != 0)
        }))
    }

    /// For instructions whose modifiers do not matter, or are read from [`Statement::word`].
    pub fn ignore_modifiers(&mut self) {
        self.modifiers.clear();
    }

    pub fn finish(&self) -> Result<(), Lack> {
        self.modifiers
            .first()
            .map_or(Ok(()), |modifier| Err(Lack::modifier(modifier)))
    }
}
