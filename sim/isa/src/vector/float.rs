//! The table of floating-point arithmetic. An f16 operation is the f32 one on widened sources, wherever that rounds alike.

use std::f64::consts::TAU;

use super::kernel::{Definition, op1, op2, op3};
use super::rounding::Rounding;
use crate::small_float::{SMALLEST_NORMAL_F16, f16_to_f32, f32_to_f16, round_to_odd};
use crate::value::Half;

pub fn definition(name: &str) -> Option<Definition> {
    if let Some(definition) = particular(name) {
        return Some(definition);
    }
    match name.rsplit_once('_')? {
        (operation, "f16") => Some(
            single::definition(operation)
                .or_else(|| approximation(operation))?
                .narrowed(),
        ),
        (operation, "f32") => approximation(operation).or_else(|| single::definition(operation)),
        (operation, "f64") => double::definition(operation),
        _ => None,
    }
}

/// The operations that exist at every width.
macro_rules! family {
    ($module:ident, $float:ty) => {
        pub mod $module {
            use super::*;

            type Float = $float;

            #[inline(always)]
            fn is_signalling(a: Float) -> bool {
                a.is_nan() & (a.to_bits() >> (Float::MANTISSA_DIGITS - 2) & 1 == 0)
            }

            /// A NaN loses to a number, and -0 is less than +0.
            #[inline(always)]
            fn min_number(a: Float, b: Float) -> Float {
                if b.is_nan() | (a < b) | (a == b) & a.is_sign_negative() {
                    a
                } else {
                    b
                }
            }

            #[inline(always)]
            fn max_number(a: Float, b: Float) -> Float {
                if b.is_nan() | (a > b) | (a == b) & a.is_sign_positive() {
                    a
                } else {
                    b
                }
            }

            /// As in IEEE mode, where a signalling NaN wins.
            #[inline(always)]
            fn min(a: Float, b: Float) -> Float {
                if is_signalling(a) | is_signalling(b) {
                    a + b
                } else {
                    min_number(a, b)
                }
            }

            #[inline(always)]
            fn max(a: Float, b: Float) -> Float {
                if is_signalling(a) | is_signalling(b) {
                    a + b
                } else {
                    max_number(a, b)
                }
            }

            #[inline(always)]
            fn minimum(a: Float, b: Float) -> Float {
                if a.is_nan() | b.is_nan() {
                    a + b
                } else {
                    min_number(a, b)
                }
            }

            #[inline(always)]
            fn maximum(a: Float, b: Float) -> Float {
                if a.is_nan() | b.is_nan() {
                    a + b
                } else {
                    max_number(a, b)
                }
            }

            #[inline(always)]
            fn median(a: Float, b: Float, c: Float) -> Float {
                let any_nan = a.is_nan() | b.is_nan() | c.is_nan();
                if any_nan {
                    min_number(min_number(a, b), c)
                } else {
                    max_number(min_number(a, b), min_number(max_number(a, b), c))
                }
            }

            /// `below_one` is the largest value under 1 of the result's type.
            #[inline(always)]
            pub fn fraction(a: Float, below_one: Float) -> Float {
                let fraction = a - a.floor();
                if fraction > below_one {
                    below_one
                } else {
                    fraction
                }
            }

            pub fn definition(operation: &str) -> Option<Definition> {
                Some(match operation {
                    "add" => op2(|a: Float, b: Float| a + b).rounding(Rounding::Add),
                    "sub" => op2(|a: Float, b: Float| a - b).rounding(Rounding::Subtract),
                    "subrev" => {
                        op2(|a: Float, b: Float| b - a).rounding(Rounding::SubtractReversed)
                    }
                    "mul" => op2(|a: Float, b: Float| a * b).rounding(Rounding::Multiply),
                    "fma" | "fmac" | "fmaak" | "fmamk" | "fma_mix" => {
                        op3(Float::mul_add).rounding(Rounding::Fused)
                    }
                    "min" => op2(min),
                    "max" => op2(max),
                    "min_num" => op2(min_number),
                    "max_num" => op2(max_number),
                    "minimum" => op2(minimum),
                    "maximum" => op2(maximum),
                    "min3" => op3(|a, b, c| min(min(a, b), c)),
                    "max3" => op3(|a, b, c| max(max(a, b), c)),
                    "minmax" => op3(|a, b, c| max(min(a, b), c)),
                    "maxmin" => op3(|a, b, c| min(max(a, b), c)),
                    "min3_num" => op3(|a, b, c| min_number(min_number(a, b), c)),
                    "max3_num" => op3(|a, b, c| max_number(max_number(a, b), c)),
                    "minmax_num" => op3(|a, b, c| max_number(min_number(a, b), c)),
                    "maxmin_num" => op3(|a, b, c| min_number(max_number(a, b), c)),
                    "minimum3" => op3(|a, b, c| minimum(minimum(a, b), c)),
                    "maximum3" => op3(|a, b, c| maximum(maximum(a, b), c)),
                    "minimummaximum" => op3(|a, b, c| maximum(minimum(a, b), c)),
                    "maximumminimum" => op3(|a, b, c| minimum(maximum(a, b), c)),
                    "med3" | "med3_num" => op3(median),
                    "trunc" => op1(Float::trunc),
                    "floor" => op1(Float::floor),
                    "ceil" => op1(Float::ceil),
                    "rndne" => op1(Float::round_ties_even),
                    "fract" => op1(|a| fraction(a, Float::next_down(1.0))),
                    "frexp_mant" => op1(|a: Float| libm::frexp(a.into()).0 as Float),
                    "frexp_exp_i32" | "frexp_exp_i16" => op1(|a: Float| {
                        if a.is_finite() {
                            libm::frexp(a.into()).1
                        } else {
                            0
                        }
                    }),
                    "ldexp" => op2(|a: Float, by: i32| libm::scalbn(a.into(), by) as Float)
                        .rounding(Rounding::Scale),
                    "rcp" => op1(Float::recip),
                    "sqrt" => op1(Float::sqrt),
                    "rsq" => op1(|a: Float| f64::from(a).sqrt().recip() as Float),
                    _ => return None,
                })
            }
        }
    };
}

family!(single, f32);
family!(double, f64);

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE {
        0f32.copysign(value)
    } else {
        value
    }
}

/// The sine of `turns` full turns, exact at every quarter.
fn sine(turns: f64) -> f32 {
    let reduced = turns - turns.round_ties_even();
    let folded = if reduced.abs() > 0.25 {
        0.5f64.copysign(reduced) - reduced
    } else {
        reduced
    };
    if turns == 0.0 {
        turns as f32
    } else {
        (folded * TAU).sin() as f32
    }
}

/// The transcendental unit. It flushes f32 denormals in every mode; a widened f16 is never one.
fn approximation(operation: &str) -> Option<Definition> {
    Some(match operation {
        "rcp" | "rcp_iflag" => op1(|a| flush(flush(a).recip())),
        "sqrt" => op1(|a| flush(a).sqrt()),
        "rsq" => op1(|a| f64::from(flush(a)).sqrt().recip() as f32),
        "exp" | "exp_legacy" => op1(|a: f32| flush(a.exp2())),
        "log" | "log_legacy" => op1(|a| flush(a).log2()),
        "sin" => op1(|a: f32| sine(a.into())),
        "cos" => op1(|a: f32| sine(0.25 - f64::from(a.fract()))),
        _ => return None,
    })
}

/// DirectX 9's product, in which zero times anything is zero.
#[inline(always)]
fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// A cube map's face, the two coordinates on it, and twice the major axis.
fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, 2.0 * z]
        } else {
            [4.0, x, -y, 2.0 * z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, 2.0 * y]
        } else {
            [2.0, x, z, 2.0 * y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// The operations that exist at one width, or differ there.
fn particular(name: &str) -> Option<Definition> {
    let cube_part = |part: usize| op3(move |x, y, z| cube(x, y, z)[part]);
    Some(match name {
        "fma_f16" | "fma_legacy_f16" | "fmac_f16" | "fmaak_f16" | "fmamk_f16" => {
            op3(|a: Half, b: Half, c: Half| {
                Half(round_to_odd(
                    f64::from(a.0) * f64::from(b.0) + f64::from(c.0),
                ))
            })
            .rounding(Rounding::Fused)
        }
        "fma_mixlo_f16" | "fma_mixhi_f16" => {
            op3(|a: f32, b, c| Half(a.mul_add(b, c))).rounding(Rounding::Fused)
        }
        "mad_f16" | "mad_legacy_f16" | "mac_f16" | "madak_f16" | "madmk_f16" => {
            op3(|a: Half, b: Half, c: Half| {
                let flush = |value: f32| {
                    if value.abs() < SMALLEST_NORMAL_F16 {
                        0f32.copysign(value)
                    } else {
                        value
                    }
                };
                Half(flush(
                    flush(f16_to_f32(f32_to_f16(flush(a.0) * flush(b.0)))) + flush(c.0),
                ))
            })
            .rounding(Rounding::NearestOnly)
        }
        "mad_f32" | "mac_f32" | "madak_f32" | "madmk_f32" => {
            op3(|a, b, c| flush(flush(flush(a) * flush(b)) + flush(c)))
                .rounding(Rounding::NearestOnly)
        }
        "mad_legacy_f32" => {
            op3(|a, b, c| flush(flush(legacy_product(flush(a), flush(b))) + flush(c)))
                .rounding(Rounding::NearestOnly)
        }
        "mul_legacy_f32" | "mul_dx9_zero_f32" => {
            op2(legacy_product).rounding(Rounding::NearestOnly)
        }
        "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => op3(|a: f32, b: f32, c: f32| {
            if a == 0.0 || b == 0.0 {
                c + 0.0
            } else {
                a.mul_add(b, c)
            }
        })
        .rounding(Rounding::NearestOnly),
        "fract_f16" => op1(|a: Half| Half(single::fraction(a.0, 1.0 - 1.0 / 2048.0))),
        "cubeid_f32" => cube_part(0),
        "cubesc_f32" => cube_part(1),
        "cubetc_f32" => cube_part(2),
        "cubema_f32" => cube_part(3),
        _ => return None,
    })
}
