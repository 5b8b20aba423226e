//! Reads a vector instruction's source, with its modifiers.

use crate::decode::{Lack, Operand, Place};
use crate::row::{Block, Row, expand};
use crate::scalar::Scalar;
use crate::small_float::{SMALLEST_NORMAL_F16, f16_to_f32};
use crate::value::Type;
use crate::wave::{Sgpr, Wave};

/// Some bits of a dword.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub bits: u32,
}

impl Field {
    pub const DWORD: Self = Self {
        offset: 0,
        bits: 32,
    };

    pub fn half(high: bool) -> Self {
        Self {
            offset: 16 * u32::from(high),
            bits: 16,
        }
    }

    /// Parses an SDWA selector.
    pub fn parse(text: &str) -> Result<Self, Lack> {
        let (bits, index) = match text.split_once('_') {
            Some(("BYTE", index)) => (8, index),
            Some(("WORD", index)) => (16, index),
            _ if text == "DWORD" => (32, "0"),
            _ => return Err(Lack::modifier(text)),
        };
        Ok(Self {
            offset: bits * index.parse::<u32>().map_err(|_| Lack::modifier(text))?,
            bits,
        })
    }

    #[inline(always)]
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.offset
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Vgpr(usize),
    Uniform(Scalar),
    Mask(Sgpr),
}

/// A 32-bit operand that may or may not differ between lanes.
#[derive(Clone, Copy)]
pub enum Dword {
    Vgpr(usize),
    Uniform(Scalar),
}

impl Dword {
    pub fn new(operand: &Operand) -> Result<Self, Lack> {
        match operand.place {
            Place::Vgpr(_) => operand.vgpr().map(Self::Vgpr),
            _ => Scalar::new(operand, Type::U32).map(Self::Uniform),
        }
    }

    pub fn row(self, wave: &Wave) -> Row {
        match self {
            Self::Vgpr(register) => wave.vgprs[register],
            Self::Uniform(scalar) => Row([scalar.read(wave) as u32; 64]),
        }
    }
}

const IN_ORDER: [bool; 2] = [false, true];

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub ty: Type,
    field: Field,
    extends_sign: bool,
    /// Applied to the dword that holds the sign: `abs` clears bits, then `neg` flips them.
    cleared: u32,
    flipped: u32,
    /// For a pair of 16-bit values, whether each comes from the high half.
    halves: [bool; 2],
    /// Nothing above changes the bits.
    plain: bool,
}

impl Source {
    /// `high` selects the upper half for a 16-bit type; `field` is an SDWA selector.
    pub fn new(
        operand: &Operand,
        ty: Type,
        high: bool,
        field: Option<Field>,
    ) -> Result<Self, Lack> {
        let origin = match (operand.place, ty) {
            (Place::Sgpr(register), Type::Mask) => Origin::Mask(register),
            (Place::Nothing, Type::Mask) => Origin::Uniform(Scalar::Constant(0)),
            (_, Type::Mask) => return Err(Lack::operands()),
            (Place::Vgpr(register), _) if operand.dwords == 1 + usize::from(ty.is_wide()) => {
                Origin::Vgpr(register)
            }
            (place, _) => Origin::Uniform(Scalar::at(place, ty)?),
        };
        let high = operand.high.unwrap_or(high);
        if high && !ty.is_narrow() {
            return Err(Lack::modifier("op_sel"));
        }
        let field = field.unwrap_or(if ty.is_narrow() {
            Field::half(high)
        } else {
            Field::DWORD
        });
        let sign = if ty.is_narrow() { 1 << 15 } else { 1 << 31 };
        let [cleared, flipped] = [operand.abs, operand.neg].map(|set| if set { sign } else { 0 });
        let plain = field == Field::DWORD && cleared | flipped == 0 && !ty.is_narrow();
        Ok(Self {
            origin,
            ty,
            field,
            extends_sign: operand.sext,
            cleared,
            flipped,
            halves: IN_ORDER,
            plain,
        })
    }

    pub fn is_plain(&self) -> bool {
        self.plain
    }

    /// Picks the half that each value of a pair comes from.
    pub fn select_halves(&mut self, halves: [bool; 2]) {
        self.halves = halves;
        self.plain &= halves == IN_ORDER;
    }

    /// Flips the signs of a pair's halves.
    pub fn negate_halves(&mut self, low: bool, high: bool) {
        self.flipped ^= u32::from(low) << 15 | u32::from(high) << 31;
        self.plain &= self.flipped == 0;
    }

    /// One block of the source. It is prepared in `staging`, unless it is a register as it stands.
    /// `moved` stands in for the registers of a DPP source.
    #[inline(always)]
    pub fn read<'a>(
        &self,
        wave: &'a Wave,
        moved: Option<&'a [Row; 2]>,
        block: usize,
        staging: &'a mut Row,
    ) -> [&'a Block; 2] {
        let [low, high] = staging.blocks_mut();
        let wide = self.ty.is_wide();
        match self.origin {
            Origin::Vgpr(register) => {
                let rows = moved.map_or(&wave.vgprs[register..], |rows| rows);
                let blocks = [rows[0].block(block), rows[usize::from(wide)].block(block)];
                if self.plain {
                    return blocks;
                }
                if wide {
                    self.modify(blocks[1], high);
                    return [blocks[0], high];
                }
                self.modify(blocks[0], low);
            }
            Origin::Uniform(scalar) => {
                let bits = scalar.read(wave);
                let mut signed = [if wide {
                    (bits >> 32) as u32
                } else {
                    bits as u32
                }];
                if !self.plain {
                    self.modify(&signed.clone(), &mut signed);
                }
                if wide {
                    low.fill(bits as u32);
                    high.fill(signed[0]);
                } else {
                    low.fill(signed[0]);
                }
            }
            Origin::Mask(register) => *low = expand(wave.sgpr(register.plus(block))),
        }
        [low, high]
    }

    #[inline(always)]
    fn modify<const N: usize>(&self, from: &[u32; N], into: &mut [u32; N]) {
        let (above, unused) = (
            32 - self.field.bits - self.field.offset,
            32 - self.field.bits,
        );
        let kept = if self.extends_sign {
            u32::MAX
        } else {
            u32::MAX >> unused
        } & !self.cleared;
        let flipped = self.flipped;
        let selected;
        let from = if self.halves == IN_ORDER {
            from
        } else {
            let [low, high] = self.halves.map(|high| Field::half(high).offset);
            selected = from.map(|bits| bits >> low & 0xffff | bits >> high << 16);
            &selected
        };
        for lane in 0..N {
            into[lane] = ((from[lane] << above) as i32 >> unused) as u32 & kept ^ flipped;
        }
        match self.ty {
            Type::F16 => map(
                into,
                #[inline(always)]
                |bits| f16_to_f32(bits).to_bits(),
            ),
            Type::I16 => map(into, |bits| bits as i16 as u32),
            Type::U16 => map(into, |bits| bits & 0xffff),
            _ => {}
        }
    }
}

#[inline(always)]
pub fn map<const N: usize>(values: &mut [u32; N], change: impl Fn(u32) -> u32) {
    for value in values {
        *value = change(*value);
    }
}

/// Replaces denormals by zeros of their sign. An f16 is in its widened form.
pub fn flush_denormals(ty: Type, low: &mut Block, high: &mut Block) {
    const SIGN: u32 = 1 << 31;
    if ty == Type::F64 {
        for (low, high) in low
            .iter_mut()
            .zip(high)
            .filter(|(_, high)| **high & 0x7ff0_0000 == 0)
        {
            (*low, *high) = (0, *high & SIGN);
        }
    } else {
        let smallest = if ty == Type::F16 {
            SMALLEST_NORMAL_F16
        } else {
            f32::MIN_POSITIVE
        };
        map(low, |bits| {
            if bits & !SIGN < smallest.to_bits() {
                bits & SIGN
            } else {
                bits
            }
        });
    }
}
