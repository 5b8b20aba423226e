//! The steps from which compilers build a correctly rounded division, and a reduction modulo pi.

use super::kernel::{Definition, op2, op3, op4};
use super::rounding::Rounding;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "div_scale_f32" => op3(single::scale),
        "div_scale_f64" => op3(double::scale),
        "div_fmas_f32" => op4(fused_and_scaled_f32)
            .keeping_denormals()
            .rounding(Rounding::NearestOnly),
        "div_fmas_f64" => op4(fused_and_scaled_f64)
            .keeping_denormals()
            .rounding(Rounding::NearestOnly),
        "div_fixup_f16" | "div_fixup_legacy_f16" => op3(single::fix_up).narrowed(),
        "div_fixup_f32" => op3(single::fix_up),
        "div_fixup_f64" => op3(double::fix_up),
        "trig_preop_f64" => op2(two_over_pi_segment),
        _ => return None,
    })
}

macro_rules! steps {
    ($module:ident, $float:ty, factor: $factor:expr, huge_quotient: $huge:expr) => {
        mod $module {
            type Float = $float;

            pub const FACTOR: Float = $factor;
            const BIAS: i32 = Float::MAX_EXP - 1;
            const FRACTION_BITS: i32 = Float::MANTISSA_DIGITS as i32 - 1;

            #[inline(always)]
            fn exponent(value: Float) -> i32 {
                (value.abs().to_bits() >> FRACTION_BITS) as i32
            }

            /// Scales `value`, which is one of the other two, so that no step of the division meets a denormal.
            /// The flag says that the quotient has changed, and must be scaled back.
            #[inline(always)]
            pub fn scale(value: Float, denominator: Float, numerator: Float) -> (Float, bool) {
                let difference = exponent(numerator) - exponent(denominator);
                let tiny_reciprocal = denominator.abs() > Float::MIN_POSITIVE.recip();
                let tiny_quotient = difference <= 1 - BIAS;
                let only =
                    |operand: Float, factor: Float| if value == operand { factor } else { 1.0 };
                let (factor, changed) = if (numerator == 0.0) | (denominator == 0.0) {
                    (Float::NAN, false)
                } else if difference >= $huge {
                    (only(denominator, FACTOR), true)
                } else if exponent(denominator) == 0 {
                    (FACTOR, false)
                } else if tiny_reciprocal & tiny_quotient {
                    (only(denominator, FACTOR.recip()), true)
                } else if tiny_reciprocal {
                    (FACTOR.recip(), false)
                } else if tiny_quotient {
                    (only(numerator, FACTOR), true)
                } else if exponent(numerator) <= FRACTION_BITS + 2 {
                    (FACTOR, false)
                } else {
                    (1.0, false)
                };
                (value * factor, changed)
            }

            /// Gives the quotient its sign, and deals with zeros, infinities, NaNs, overflow and underflow.
            #[inline(always)]
            pub fn fix_up(quotient: Float, denominator: Float, numerator: Float) -> Float {
                let ordinary = |value: Float| value.is_finite() & (value != 0.0);
                let magnitude =
                    if exponent(numerator) - exponent(denominator) < -(BIAS + FRACTION_BITS + 1) {
                        0.0
                    } else if quotient.is_finite() {
                        quotient.abs()
                    } else {
                        Float::INFINITY
                    };
                let negative = numerator.is_sign_negative() != denominator.is_sign_negative();
                let signed = if negative { -magnitude } else { magnitude };
                if ordinary(numerator) & ordinary(denominator) {
                    signed
                } else {
                    numerator / denominator
                }
            }
        }
    };
}

steps!(single, f32, factor: (1u128 << 64) as f32, huge_quotient: 96);
steps!(double, f64, factor: (1u128 << 127) as f64 * 2.0, huge_quotient: 768);

/// The last step. A scaled quotient, `c`, is still large if it was huge and small if it was tiny.
#[inline(always)]
fn fused_and_scaled_f32(a: f32, b: f32, c: f32, scaled: bool) -> f32 {
    let factor = if c.abs() >= 2.0 {
        single::FACTOR
    } else {
        single::FACTOR.recip()
    };
    if scaled {
        (f64::from(a).mul_add(b.into(), c.into()) * f64::from(factor)) as f32
    } else {
        a.mul_add(b, c)
    }
}

#[inline(always)]
fn fused_and_scaled_f64(a: f64, b: f64, c: f64, scaled: bool) -> f64 {
    let sum = a.mul_add(b, c);
    if !scaled {
        return sum;
    }
    if c.abs() >= 2.0 {
        return sum * double::FACTOR;
    }
    // A denormal result must be rounded once. If the first rounding made a tie, what it dropped decides.
    let half_place = f64::from_bits(1) * double::FACTOR / 2.0;
    let tie = (sum / double::FACTOR * double::FACTOR - sum).abs() == half_place;
    let dropped = a.mul_add(b, c - sum);
    (if tie && dropped != 0.0 {
        sum + half_place.copysign(dropped)
    } else {
        sum
    }) / double::FACTOR
}

/// The first 1201 bits of the fraction of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/pi, after those that only add whole turns when multiplied by `value`.
fn two_over_pi_segment(value: f64, segment: u32) -> f64 {
    let exponent = (value.abs().to_bits() >> 52) as i32;
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = ((word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> 75) as u64;
    let scale = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
    // A denormal result is truncated.
    let lost = (-1074 - scale).clamp(0, 63);
    libm::scalbn((bits >> lost << lost) as f64, scale)
}
