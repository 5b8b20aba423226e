//! `v_cvt_scalef32`: conversions from and to floats of 8, 6 and 4 bits, with a power of two as a scale.
//!
//! A name such as `sr_pk32_fp6_f16` gives the rounding, the number of elements, and the types of the result and the source.

use super::integer::next_random;
use super::matrix::Element;
use super::source::Dword;
use crate::action::{Action, register_action};
use crate::decode::{Lack, Operand, Place, Statement};
use crate::scalar::Scalar;
use crate::small_float::{power_of_two, round_to_odd};
use crate::value::Type;
use crate::wave::{Wave, lanes};

enum Origin {
    Vgpr(usize),
    Uniform(Scalar),
}

/// Elements that lie side by side in an operand.
struct Packed {
    origin: Origin,
    element: Element,
    first_bit: usize,
    abs: bool,
    neg: bool,
}

impl Packed {
    fn new(operand: &Operand, element: Element, first_bit: usize) -> Result<Self, Lack> {
        let ty = if operand.dwords == 2 {
            Type::U64
        } else {
            element.constant_type()
        };
        let origin = match operand.place {
            Place::Vgpr(register) => Origin::Vgpr(register),
            place => Origin::Uniform(Scalar::at(place, ty)?),
        };
        Ok(Self {
            origin,
            element,
            first_bit,
            abs: operand.abs,
            neg: operand.neg,
        })
    }

    fn read(&self, wave: &Wave, lane: usize, index: usize) -> f64 {
        let bit = self.first_bit + index * self.element.bits();
        let value = self.element.widen(match self.origin {
            Origin::Vgpr(first) => self.element.read(&wave.vgprs[first..], lane, bit),
            Origin::Uniform(scalar) => scalar.read(wave).unbounded_shr(bit as u32),
        });
        let value = if self.abs { value.abs() } else { value };
        if self.neg { -value } else { value }
    }
}

pub fn lower(name: &str, statement: &mut Statement) -> Result<Action, Lack> {
    let words: Vec<_> = name.split('_').collect();
    let [form @ .., to, from] = &words[..] else {
        return Err(Lack::instruction());
    };
    let element = |name| {
        Element::named(name, statement.target.model.float8, false).ok_or_else(Lack::instruction)
    };
    let (to, from) = (element(to)?, element(from)?);
    let count = match form.last() {
        Some(&"pk") => 2,
        Some(&"pk32" | &"2xpk16") => 32,
        _ => 1,
    };

    // The text's `op_sel` has as many places as suit the instruction; the encoding always has four.
    statement.text("op_sel");
    let op_sel = statement.word as usize >> 11 & 15;
    let part = |bits, byte: usize, half: usize| match bits {
        8 => 8 * byte,
        16 => 16 * half,
        _ => 0,
    };
    let source_bit = part(count * from.bits(), op_sel & 3, op_sel & 1);
    let result_bit = part(count * to.bits(), op_sel >> 2, op_sel >> 3);

    let (result, sources, seed, scale) = match (form.first(), &statement.operands[..]) {
        (Some(&"sr"), [result, sources @ .., seed, scale]) => (result, sources, Some(seed), scale),
        (_, [result, sources @ .., scale]) => (result, sources, None, scale),
        _ => return Err(Lack::operands()),
    };
    let sources = sources
        .iter()
        .map(|operand| Packed::new(operand, from, source_bit));
    let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
    let (result, seed) = (result.vgpr()?, seed.map(Dword::new).transpose()?);
    // Only the scale's exponent counts.
    let scale = Packed::new(scale, Element::F32, 0)?;

    Ok(register_action(move |wave| {
        let seeds = seed.map(|seed| seed.row(wave));
        for lane in lanes(wave.exec()) {
            let factor = power_of_two(((scale.read(wave, lane, 0) as f32).to_bits() >> 23) as u8);
            let mut random = seeds.as_ref().map(|seeds| seeds.0[lane]);
            // Two sources take turns.
            let convert = |index: usize| {
                let value = sources[index % sources.len()].read(wave, lane, index / sources.len());
                match (to, random) {
                    (Element::Minifloat(format), Some(bits)) => {
                        random = Some(next_random(bits));
                        format
                            .narrow_stochastically(round_to_odd(value / factor), bits)
                            .into()
                    }
                    (Element::Minifloat(_), None) => to.narrow(value / factor, false),
                    _ => to.narrow(value * factor, false),
                }
            };
            let converted: Vec<_> = (0..count).map(convert).collect();
            for (index, raw) in converted.into_iter().enumerate() {
                to.write(
                    &mut wave.vgprs[result..],
                    lane,
                    result_bit + index * to.bits(),
                    raw,
                );
            }
        }
    }))
}
