//! Recognises the instructions on integers that every LLVM spells alike.

use crate::text::Instruction;
use crate::text::tokens::{Kind, Token, tokens};

const OPCODES: [&str; 23] = [
    "add",
    "and",
    "ashr",
    "br",
    "call",
    "freeze",
    "icmp",
    "lshr",
    "mul",
    "or",
    "sdiv",
    "select",
    "sext",
    "shl",
    "srem",
    "sub",
    "switch",
    "trunc",
    "udiv",
    "unreachable",
    "urem",
    "xor",
    "zext",
];

const KEYWORDS: [&str; 21] = [
    "disjoint", "eq", "exact", "label", "ne", "nneg", "noundef", "nsw", "nuw", "samesign", "sge",
    "sgt", "sle", "slt", "tail", "to", "uge", "ugt", "ule", "ult", "void",
];

/// Those that scalar evolution understands.
const INTRINSICS: [&str; 7] = [
    "assume",
    "smax.",
    "smin.",
    "uadd.sat.",
    "umax.",
    "umin.",
    "usub.sat.",
];

pub fn is_integer_type(text: &str) -> bool {
    (text.strip_prefix('i')).is_some_and(|bits| bits.parse::<u32>().is_ok())
}

pub fn is_literal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
        || matches!(text, "true" | "false" | "poison" | "undef")
}

pub fn is_plain(instruction: &Instruction) -> bool {
    let opcode = instruction.opcode();
    let is_known = |token: Token| match (token.kind, token.text) {
        (Kind::Local | Kind::Space, _) => true,
        (Kind::Sign, sign) => ",()".contains(sign) || opcode == "switch",
        (Kind::Word, word) => {
            word == opcode || KEYWORDS.contains(&word) || is_integer_type(word) || is_literal(word)
        }
        (Kind::Global, name) => (name.strip_prefix("@llvm."))
            .is_some_and(|name| INTRINSICS.iter().any(|known| name.starts_with(known))),
        _ => false,
    };
    // A structure's type is spelt like a value, but no comma follows it.
    let has_named_type = || {
        let mut words = instruction.operation.split(' ').rev().skip(1);
        words.any(|word| word.starts_with('%') && !word.ends_with(','))
    };
    OPCODES.contains(&opcode)
        && (opcode != "call" || instruction.call_of("@llvm.").is_some())
        && tokens(instruction.operation).all(is_known)
        && !(matches!(opcode, "select" | "freeze") && has_named_type())
}
