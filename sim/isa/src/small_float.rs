//! Conversions between f32 and the floating-point formats of 16 bits and fewer.

pub const SMALLEST_NORMAL_F16: f32 = 1.0 / 16384.0;
const LARGEST_F16: f32 = 65504.0;
const F16_REBIAS: u32 = (127 - 15) << 23;
const F32_INFINITY: u32 = 0x7f80_0000;

/// Widens the low 16 bits. A signalling NaN stays one. There are no branches, so that loops over it vectorise.
#[inline(always)]
pub fn f16_to_f32(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + F16_REBIAS;
    let denormal = (magnitude as i32 as f32 * (SMALLEST_NORMAL_F16 / 1024.0)).to_bits();
    let finite = if magnitude < 0x400 { denormal } else { normal };
    let widened = if magnitude >= 0x7c00 {
        normal + F16_REBIAS
    } else {
        finite
    };
    f32::from_bits(widened | (bits & 0x8000) << 16)
}

/// Rounds to nearest, ties to even.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    let rounded = magnitude
        .wrapping_sub(F16_REBIAS)
        .wrapping_add(0xfff + (magnitude >> 13 & 1));
    // The last place of 0.5 is that of an f16 denormal, so the addition does the rounding.
    let denormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let number = if value.abs() < SMALLEST_NORMAL_F16 {
        denormal
    } else {
        (rounded >> 13).min(0x7c00)
    };
    let narrowed = if magnitude > F32_INFINITY {
        0x7e00 | magnitude >> 13 & 0x3ff
    } else {
        number
    };
    narrowed | value.to_bits() >> 16 & 0x8000
}

pub fn f32_to_f16_toward_zero(value: f32) -> u32 {
    let bounded = if value.is_finite() {
        value.clamp(-LARGEST_F16, LARGEST_F16)
    } else {
        value
    };
    let nearest = f32_to_f16(bounded);
    nearest - u32::from(f16_to_f32(nearest).abs() > bounded.abs())
}

/// Narrows so that a second rounding, to 16 bits, gives what a single one would have.
#[inline(always)]
pub fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (kept, exact) = (f64::from(nearest).abs(), value.abs());
    let truncated = nearest.to_bits() - u32::from(kept > exact);
    f32::from_bits(truncated | u32::from(kept != exact && !value.is_nan()))
}

#[inline(always)]
pub fn bf16_to_f32(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() {
        bits >> 16 | 0x40
    } else {
        (bits + 0x7fff + (bits >> 16 & 1)) >> 16
    }
}

/// Adds the top bits of `random` below the last place, and truncates.
pub fn f32_to_f16_stochastically(value: f32, random: u32) -> u32 {
    let below = f32_to_f16_toward_zero(value);
    let [low, high] = [below, below + 1].map(|bits| f64::from(f16_to_f32(bits).abs()).min(65536.0));
    let fraction = (f64::from(value.abs()) - low) / (high - low);
    below + u32::from(value.is_finite() && fraction + f64::from(random >> 19) / 8192.0 >= 1.0)
}

pub fn f32_to_bf16_stochastically(value: f32, random: u32) -> u32 {
    if value.is_finite() {
        (value.to_bits() + (random >> 16)) >> 16
    } else {
        f32_to_bf16(value)
    }
}

/// The value of a scale that is only a biased exponent, E8M0.
pub fn power_of_two(exponent: u8) -> f64 {
    match exponent {
        u8::MAX => f64::NAN,
        _ => 2f64.powi(i32::from(exponent) - 127),
    }
}

/// A format of 8 bits or fewer.
#[derive(Clone, Copy, Debug)]
pub struct Minifloat {
    pub bits: u32,
    mantissa_bits: u32,
    bias: i32,
    /// The code of the largest finite value.
    largest: u32,
    /// With none, the code of negative zero is the only NaN.
    negative_zero: bool,
    infinity: bool,
}

impl Minifloat {
    pub const E4M3_FNUZ: Self = Self {
        bits: 8,
        mantissa_bits: 3,
        bias: 8,
        largest: 0x7f,
        negative_zero: false,
        infinity: false,
    };
    pub const E5M2_FNUZ: Self = Self {
        bits: 8,
        mantissa_bits: 2,
        bias: 16,
        largest: 0x7f,
        negative_zero: false,
        infinity: false,
    };
    pub const E4M3: Self = Self {
        bits: 8,
        mantissa_bits: 3,
        bias: 7,
        largest: 0x7e,
        negative_zero: true,
        infinity: false,
    };
    pub const E5M2: Self = Self {
        bits: 8,
        mantissa_bits: 2,
        bias: 15,
        largest: 0x7b,
        negative_zero: true,
        infinity: true,
    };

    pub const E2M3: Self = Self::finite(6, 3, 1);
    pub const E3M2: Self = Self::finite(6, 2, 3);
    pub const E2M1: Self = Self::finite(4, 1, 1);

    /// A format in which every code is a number.
    const fn finite(bits: u32, mantissa_bits: u32, bias: i32) -> Self {
        Self {
            bits,
            mantissa_bits,
            bias,
            largest: (1 << (bits - 1)) - 1,
            negative_zero: true,
            infinity: false,
        }
    }

    fn sign(self) -> u32 {
        1 << (self.bits - 1)
    }

    /// Widens the code in the low bits.
    pub fn widen(self, bits: u32) -> f32 {
        let (negative, code) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let magnitude = if self.infinity && code == self.largest + 1 {
            f32::INFINITY
        } else if code > self.largest || (negative && code == 0 && !self.negative_zero) {
            f32::NAN
        } else {
            let exponent = (code >> self.mantissa_bits).max(1);
            let significand = code - ((exponent - 1) << self.mantissa_bits);
            significand as f32 * self.last_place(exponent as i32) as f32
        };
        if negative { -magnitude } else { magnitude }
    }

    /// Rounds to nearest, ties to even.
    pub fn narrow(self, value: f32) -> u32 {
        self.narrow_by(value, f64::round_ties_even)
    }

    /// Adds the top bits of `random` below the last place, and truncates.
    pub fn narrow_stochastically(self, value: f32, random: u32) -> u32 {
        let dropped_bits = 23 - self.mantissa_bits;
        let fraction = f64::from(random >> (32 - dropped_bits)) / f64::from(1u32 << dropped_bits);
        self.narrow_by(value, |places| (places + fraction).floor())
    }

    fn narrow_by(self, value: f32, round: impl Fn(f64) -> f64) -> u32 {
        let sign = u32::from(value.is_sign_negative()) * self.sign();
        // A format with no NaN saturates instead.
        let nan = if self.negative_zero {
            sign | (self.sign() - 1)
        } else {
            0x80
        };
        if value.is_nan() {
            return nan;
        }
        let exponent = ((value.abs().to_bits() >> 23) as i32 - 127 + self.bias).max(1);
        let significand = round(f64::from(value.abs()) / self.last_place(exponent)) as u32;
        match significand.saturating_add((exponent as u32 - 1) << self.mantissa_bits) {
            0 if !self.negative_zero => 0,
            code if code <= self.largest => sign | code,
            _ if self.infinity => sign | (self.largest + 1),
            _ => nan,
        }
    }

    fn last_place(self, exponent: i32) -> f64 {
        2f64.powi(exponent - self.bias - self.mantissa_bits as i32)
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{Half, Single};
    use rustc_apfloat::{Float, FloatConvert, Round};

    use super::*;

    #[test]
    fn every_f16_widens_as_apfloat_says() {
        for bits in 0..=0xffff {
            let expected: Single = Half::from_bits(bits.into()).convert(&mut false).value;
            let widened = f16_to_f32(bits);
            assert!(
                u128::from(widened.to_bits()) == expected.to_bits()
                    || widened.is_nan() && expected.is_nan(),
                "{bits:#x}"
            );
        }
    }

    #[test]
    fn f32_narrows_as_apfloat_says() {
        let near_ties = (0..1u32 << 20)
            .step_by(7)
            .flat_map(|high| [high << 12, (high << 12) + 1, (high << 12).wrapping_sub(1)]);
        for value in near_ties
            .map(f32::from_bits)
            .filter(|value| !value.is_nan())
        {
            let expected = |round| {
                let half: Half = Single::from_bits(value.to_bits().into())
                    .convert_r(round, &mut false)
                    .value;
                half.to_bits() as u32
            };
            assert_eq!(
                f32_to_f16(value),
                expected(Round::NearestTiesToEven),
                "{value:e}"
            );
            assert_eq!(
                f32_to_f16_toward_zero(value),
                expected(Round::TowardZero),
                "{value:e}"
            );
        }
    }

    #[test]
    fn the_narrowest_formats_saturate() {
        let values = |format: Minifloat| (0..format.sign()).map(move |code| format.widen(code));
        assert!(values(Minifloat::E2M1).eq([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]));
        for (format, least, largest) in [
            (Minifloat::E2M3, 0.125, 7.5),
            (Minifloat::E3M2, 0.0625, 28.0),
        ] {
            assert_eq!(format.widen(1), least);
            assert_eq!(format.widen(format.narrow(-1e9)), -largest);
            assert!(values(format).map(|value| format.narrow(value)).eq(0..32));
        }
    }

    #[test]
    fn eight_bit_formats_have_their_ranges_and_round_trip() {
        let formats = [
            (Minifloat::E4M3_FNUZ, 240.0),
            (Minifloat::E5M2_FNUZ, 57344.0),
            (Minifloat::E4M3, 448.0),
            (Minifloat::E5M2, 57344.0),
        ];
        for (format, largest) in formats {
            assert_eq!(format.widen(format.largest), largest);
            assert!(!format.widen(format.narrow(largest * 2.0)).is_finite());
            for code in (0..256).filter(|&code| !format.widen(code).is_nan()) {
                assert_eq!(format.narrow(format.widen(code)), code);
            }
        }
    }
}
