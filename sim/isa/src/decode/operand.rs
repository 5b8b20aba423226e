//! One operand of an instruction, parsed from LLVM's text.

use super::Lack;
use crate::wave::{FIRST_AGPR, RegisterCounts, Sgpr};
use crate::{PRIVATE_APERTURE, SHARED_APERTURE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Sgpr(Sgpr),
    /// Accumulation registers start at [`FIRST_AGPR`].
    Vgpr(usize),
    /// An inline constant, which has its value at any width.
    Integer(i64),
    Float(f64),
    /// Bits from the instruction stream, which LLVM prints in hexadecimal. How they widen depends on the operand's type.
    Literal(i64),
    /// `null` or `off`: reads as zero.
    Nothing,
    Scc,
    VccIsZero,
    ExecIsZero,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub place: Place,
    pub dwords: usize,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// For a 16-bit register, whether it is `.h`.
    pub high: Option<bool>,
}

impl Operand {
    pub fn new(place: Place, dwords: usize) -> Self {
        Self {
            place,
            dwords,
            neg: false,
            abs: false,
            sext: false,
            high: None,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let call = |function: &str| {
            text.strip_prefix(function)?
                .strip_prefix('(')?
                .strip_suffix(')')
        };
        if let Some(number) = parse_number(call("lit").unwrap_or(text)) {
            Some(Self::new(number, 1))
        } else if let Some(inner) = text.strip_prefix('-').or(call("neg")) {
            Some(Self {
                neg: true,
                ..Self::parse(inner)?
            })
        } else if let Some(inner) = text.strip_prefix('|') {
            Some(Self {
                abs: true,
                ..Self::parse(inner.strip_suffix('|')?)?
            })
        } else if let Some(inner) = call("sext") {
            Some(Self {
                sext: true,
                ..Self::parse(inner)?
            })
        } else if let Some((inner, half @ ("l" | "h"))) = text.split_once('.') {
            Some(Self {
                high: Some(half == "h"),
                ..Self::parse(inner)?
            })
        } else {
            parse_named(text).or_else(|| parse_numbered(text))
        }
    }

    pub fn has_modifiers(&self) -> bool {
        self.neg || self.abs || self.sext || self.high.is_some()
    }

    /// A vector register with no modifiers.
    pub fn vgpr(&self) -> Result<usize, Lack> {
        match self.place {
            Place::Vgpr(register) if !self.has_modifiers() => Ok(register),
            _ => Err(Lack::operands()),
        }
    }

    /// A scalar register that is written, or is the first of a group.
    pub fn sgpr(&self) -> Result<Sgpr, Lack> {
        match self.place {
            Place::Sgpr(register) => Ok(register),
            Place::Nothing => Ok(Sgpr::DISCARD),
            _ => Err(Lack::operands()),
        }
    }
}

pub fn parse_integer(text: &str) -> Option<i64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(magnitude), _) => parse_integer(magnitude).map(i64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(|bits| bits as i64),
        _ => text.parse().ok(),
    }
}

fn parse_number(text: &str) -> Option<Place> {
    match parse_integer(text) {
        Some(bits) if text.contains("0x") => Some(Place::Literal(bits)),
        Some(value) => Some(Place::Integer(value)),
        None if text.contains('.') => text.parse().ok().map(Place::Float),
        None => None,
    }
}

fn parse_named(text: &str) -> Option<Operand> {
    let (name, offset, dwords) = match text.rsplit_once('_') {
        Some((name, "lo")) => (name, 0, 1),
        Some((name, "hi")) => (name, 1, 1),
        _ => (text, 0, 2),
    };
    let pair = |first: Sgpr| Some(Operand::new(Place::Sgpr(first.plus(offset)), dwords));
    let place = match name {
        "vcc" => return pair(Sgpr::VCC),
        "exec" => return pair(Sgpr::EXEC),
        "flat_scratch" => return pair(Sgpr::FLAT_SCRATCH),
        "xnack_mask" => return pair(Sgpr::XNACK_MASK),
        _ if name != text => return None,
        "m0" => Place::Sgpr(Sgpr::M0),
        "null" | "off" => Place::Nothing,
        "src_scc" => Place::Scc,
        "src_vccz" => Place::VccIsZero,
        "src_execz" => Place::ExecIsZero,
        "src_shared_base" => Place::Integer(SHARED_APERTURE as i64),
        "src_shared_limit" => Place::Integer(SHARED_APERTURE as i64 + i64::from(u32::MAX)),
        "src_private_base" => Place::Integer(PRIVATE_APERTURE as i64),
        "src_private_limit" => Place::Integer(PRIVATE_APERTURE as i64 + i64::from(u32::MAX)),
        _ => return None,
    };
    Some(Operand::new(place, 1))
}

/// Parses `v3` or `s[4:7]`.
fn parse_numbered(text: &str) -> Option<Operand> {
    let (file, range) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
    let (first, last) = match range.strip_prefix('[') {
        Some(range) => range.strip_suffix(']')?.split_once(':')?,
        None => (range, range),
    };
    let (first, last): (u8, u8) = (first.parse().ok()?, last.parse().ok()?);
    let place = match file {
        "s" => Place::Sgpr(Sgpr(first)),
        "ttmp" => Place::Sgpr(Sgpr::TTMP.plus(first.into())),
        "v" => Place::Vgpr(first.into()),
        "a" => Place::Vgpr(FIRST_AGPR + usize::from(first)),
        _ => return None,
    };
    Some(Operand::new(
        place,
        usize::from(last.checked_sub(first)?) + 1,
    ))
}

pub fn registers_needed<'a>(operands: impl Iterator<Item = &'a Operand>) -> RegisterCounts {
    let mut needed = RegisterCounts::default();
    for operand in operands {
        let (count, first) = match operand.place {
            Place::Vgpr(first @ ..FIRST_AGPR) => (&mut needed.vgprs, first),
            Place::Vgpr(first) => (&mut needed.agprs, first - FIRST_AGPR),
            _ => continue,
        };
        *count = (*count).max((first + operand.dwords) as u16);
    }
    needed
}
