//! Turns an operation on one lane into a loop over a block of lanes, which the compiler vectorises.

use std::sync::Arc;

use super::rounding::Rounding;
use crate::row::{BLOCK_LANES, Block};
use crate::value::{Type, Value};
use crate::workbench::MAX_SOURCES;

/// Each source's low and high dwords.
pub type Inputs<'a> = [[&'a Block; 2]; MAX_SOURCES];

/// Fills the result's low and high dwords, and returns each lane's flag.
pub type Kernel = Arc<dyn Fn(&Inputs, &mut Block, &mut Block) -> u32 + Send + Sync>;

/// An operation, apart from its operands.
pub struct Definition {
    pub kernel: Kernel,
    pub sources: Vec<Type>,
    pub result: Option<Type>,
    /// It gives a bit for each lane: a carry, or a compare's answer.
    pub has_flag: bool,
    /// It honours `clamp` itself, or is unaffected by it.
    pub saturates: bool,
    /// It sees denormal sources in every mode.
    pub keeps_denormals: bool,
    pub rounding: Rounding,
}

impl Definition {
    /// The same operation on 16-bit operands, which are widened before it and narrowed after.
    pub fn narrowed(mut self) -> Self {
        self.sources
            .iter_mut()
            .chain(&mut self.result)
            .for_each(|ty| *ty = ty.narrowed());
        self
    }

    pub fn saturating(self) -> Self {
        Self {
            saturates: true,
            ..self
        }
    }

    pub fn keeping_denormals(self) -> Self {
        Self {
            keeps_denormals: true,
            ..self
        }
    }

    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }
}

/// What an operation gives one lane: a value, a flag, or both.
pub trait Answer: 'static {
    const RESULT: Option<Type>;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Answer for T {
    const RESULT: Option<Type> = if Self::HAS_FLAG { None } else { Some(T::TYPE) };
    const HAS_FLAG: bool = matches!(T::TYPE, Type::Mask);

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.into_raw(), Self::HAS_FLAG && self.into_raw() != 0)
    }
}

impl<T: Value> Answer for (T, bool) {
    const RESULT: Option<Type> = Some(T::TYPE);
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.into_raw(), self.1)
    }
}

#[inline(always)]
fn read<T: Value>([low, high]: [&Block; 2], lane: usize) -> T {
    T::from_raw(
        u64::from(low[lane])
            | if T::TYPE.is_wide() {
                u64::from(high[lane]) << 32
            } else {
                0
            },
    )
}

#[inline(always)]
fn run<R: Answer>(
    operation: &impl Fn(&Inputs, usize) -> R,
    inputs: &Inputs,
    low: &mut Block,
    high: &mut Block,
) -> u32 {
    let mut flags = 0;
    for lane in 0..BLOCK_LANES {
        let (bits, flag) = operation(inputs, lane).split();
        if let Some(ty) = R::RESULT {
            low[lane] = bits as u32;
            if ty.is_wide() {
                high[lane] = (bits >> 32) as u32;
            }
        }
        flags |= u32::from(flag) << lane;
    }
    flags
}

fn kernel<R: Answer>(operation: impl Fn(&Inputs, usize) -> R + Send + Sync + 'static) -> Kernel {
    // A closure inherits the features of the function in which it is written.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    fn wide<R: Answer>(operation: impl Fn(&Inputs, usize) -> R + Send + Sync + 'static) -> Kernel {
        Arc::new(move |inputs, low, high| run(&operation, inputs, low, high))
    }
    #[cfg(target_arch = "x86_64")]
    if crate::action::host_has_wide_vectors() {
        // SAFETY: the host has the features that `wide` enables.
        return unsafe { wide(operation) };
    }
    Arc::new(move |inputs, low, high| run(&operation, inputs, low, high))
}

#[inline(never)]
fn definition(
    kernel: Kernel,
    sources: &[Type],
    result: Option<Type>,
    has_flag: bool,
) -> Definition {
    Definition {
        kernel,
        sources: sources.to_vec(),
        result,
        has_flag,
        saturates: false,
        keeps_denormals: false,
        rounding: Rounding::Unaffected,
    }
}

macro_rules! constructor {
    ($name:ident: $($source:ident $index:literal),+) => {
        /// Defines an operation by a closure, whose types are those of the operands.
        pub fn $name<$($source: Value,)+ R: Answer>(operation: impl Fn($($source),+) -> R + Send + Sync + 'static) -> Definition {
            let kernel = kernel(#[inline(always)] move |inputs, lane| operation($(read(inputs[$index], lane)),+));
            definition(kernel, &[$($source::TYPE),+], R::RESULT, R::HAS_FLAG)
        }
    };
}

constructor!(op1: A 0);
constructor!(op2: A 0, B 1);
constructor!(op3: A 0, B 1, C 2);
constructor!(op4: A 0, B 1, C 2, D 3);
