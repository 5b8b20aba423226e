//! The types of operands, and the Rust types that instructions compute on.

/// How an instruction reads an operand or writes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A lane's bit of a scalar mask.
    Mask,
    U16,
    I16,
    F16,
    Bf16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
    F16Pair,
    Bf16Pair,
}

impl Type {
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub fn is_narrow(self) -> bool {
        matches!(self, Self::U16 | Self::I16 | Self::F16 | Self::Bf16)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The 16-bit counterpart of a 32-bit type.
    pub fn narrowed(self) -> Self {
        match self {
            Self::U32 => Self::U16,
            Self::I32 => Self::I16,
            Self::F32 => Self::F16,
            other => other,
        }
    }
}

/// A Rust type that stands for an operand's type.
pub trait Value: Copy + 'static {
    const TYPE: Type;
    fn from_raw(bits: u64) -> Self;
    fn into_raw(self) -> u64;
}

/// An f16, which is widened when it is read and rounded when it is written.
#[derive(Clone, Copy)]
pub struct Half(pub f32);

/// The bits of a bfloat16.
#[derive(Clone, Copy)]
pub struct Bfloat(pub u16);

/// The bits of two f16.
#[derive(Clone, Copy)]
pub struct HalfPair(pub u32);

/// The bits of two bfloat16.
#[derive(Clone, Copy)]
pub struct BfloatPair(pub u32);

macro_rules! values {
    ($($rust:ty: $ty:ident, |$bits:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: Type = Type::$ty;

            #[inline(always)]
            fn from_raw($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn into_raw(self) -> u64 {
                let $value = self;
                $into
            }
        }
    )*};
}

values! {
    bool: Mask, |bits| bits as u32 != 0, |value| value.into();
    u16: U16, |bits| bits as u16, |value| value.into();
    i16: I16, |bits| bits as i16, |value| (value as u16).into();
    u32: U32, |bits| bits as u32, |value| value.into();
    i32: I32, |bits| bits as i32, |value| (value as u32).into();
    u64: U64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: F64, |bits| f64::from_bits(bits), |value| value.to_bits();
    Half: F16, |bits| Half(f32::from_bits(bits as u32)), |value| value.0.to_bits().into();
    Bfloat: Bf16, |bits| Bfloat(bits as u16), |value| value.0.into();
    HalfPair: F16Pair, |bits| HalfPair(bits as u32), |value| value.0.into();
    BfloatPair: Bf16Pair, |bits| BfloatPair(bits as u32), |value| value.0.into();
}
