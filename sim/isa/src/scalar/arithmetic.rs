//! Scalar integer arithmetic, logic and compares, and the instructions that combine a mask with EXEC.

use super::operand::{Scalar, ScalarDestination};
use crate::action::{Action, register_action};
use crate::decode::{Lack, Statement};
use crate::value::{Type, Value};
use crate::wave::Sgpr;

/// A function of up to two sources and SCC. Where the text has one source too few, the last is the destination's old value.
struct Definition {
    sources: &'static [Type],
    /// [`Type::Mask`] for a test, which sets only SCC.
    result: Type,
    compute: fn(u64, u64, &mut bool) -> u64,
}

/// `op!(|a: u32, b: u32; scc| -> u32 { .. })` may use SCC, and `op!(nonzero ..)` sets it to whether the result is not zero.
macro_rules! op {
    (nonzero |$($name:ident: $ty:ty),+| -> $result:ty $body:block) => {
        op!(|$($name: $ty),+; scc| -> $result {
            let result: $result = $body;
            *scc = result.into_raw() != 0;
            result
        })
    };
    (|$($name:ident: $ty:ty),+| -> $result:ty $body:block) => {
        op!(|$($name: $ty),+; _scc| -> $result $body)
    };
    (|$($name:ident: $ty:ty),+; $scc:ident| -> $result:ty $body:block) => {
        Definition {
            sources: &[$(<$ty>::TYPE),+],
            result: <$result>::TYPE,
            compute: |first, second, $scc| {
                let [$($name),+, ..] = [first, second];
                $(let $name = <$ty>::from_raw($name);)+
                let result: $result = $body;
                result.into_raw()
            },
        }
    };
}

pub fn lower(name: &str, statement: &mut Statement) -> Result<Option<Action>, Lack> {
    if let Some(definition) = definition(name) {
        return bind(&definition, statement).map(Some);
    }
    match name.split('_').collect::<Vec<_>>()[..] {
        [ref logic @ .., kind @ ("saveexec" | "wrexec"), ty] => {
            let logic =
                definition(&format!("{}_{ty}", logic.join("_"))).ok_or_else(Lack::instruction)?;
            combine_with_exec(logic, kind == "saveexec", statement).map(Some)
        }
        _ => Ok(None),
    }
}

fn definition(name: &str) -> Option<Definition> {
    arithmetic(name)
        .or_else(|| bits32(name.strip_suffix("_b32")?))
        .or_else(|| bits64(name.strip_suffix("_b64")?))
        .or_else(|| bit_fields(name))
        .or_else(|| compare(name))
}

fn bind(definition: &Definition, statement: &Statement) -> Result<Action, Lack> {
    let compute = definition.compute;
    let mut operands = statement.operands.clone();
    let destination = if definition.result == Type::Mask || operands.is_empty() {
        ScalarDestination {
            register: Sgpr::DISCARD,
            wide: false,
        }
    } else {
        operands.rotate_left(1);
        if operands.len() > definition.sources.len() {
            operands.pop();
        }
        ScalarDestination::new(&statement.operands[0], definition.result)?
    };
    if operands.len() != definition.sources.len() {
        return Err(Lack::operands());
    }
    let mut sources = [Scalar::Constant(0); 2];
    for ((source, operand), &ty) in sources.iter_mut().zip(&operands).zip(definition.sources) {
        *source = Scalar::new(operand, ty)?;
    }
    Ok(register_action(move |wave| {
        let result = compute(sources[0].read(wave), sources[1].read(wave), &mut wave.scc);
        destination.write(wave, result);
    }))
}

fn with_flag<T>((value, flag): (T, bool), scc: &mut bool) -> T {
    *scc = flag;
    value
}

fn shift_and_add(a: u32, shift: u32, b: u32, scc: &mut bool) -> u32 {
    let sum = (u64::from(a) << shift) + u64::from(b);
    with_flag((sum as u32, sum >> 32 != 0), scc)
}

fn arithmetic(name: &str) -> Option<Definition> {
    Some(match name {
        "add_u32" | "add_co_u32" => {
            op!(|a: u32, b: u32; scc| -> u32 { with_flag(a.overflowing_add(b), scc) })
        }
        "sub_u32" | "sub_co_u32" => {
            op!(|a: u32, b: u32; scc| -> u32 { with_flag(a.overflowing_sub(b), scc) })
        }
        "add_i32" | "add_co_i32" => {
            op!(|a: i32, b: i32; scc| -> i32 { with_flag(a.overflowing_add(b), scc) })
        }
        "sub_i32" | "sub_co_i32" => {
            op!(|a: i32, b: i32; scc| -> i32 { with_flag(a.overflowing_sub(b), scc) })
        }
        "addc_u32" | "add_co_ci_u32" => {
            op!(|a: u32, b: u32; scc| -> u32 { with_flag(a.carrying_add(b, *scc), scc) })
        }
        "subb_u32" | "sub_co_ci_u32" => {
            op!(|a: u32, b: u32; scc| -> u32 { with_flag(a.borrowing_sub(b, *scc), scc) })
        }
        "addk_i32" | "addk_co_i32" => {
            op!(|k: i16, d: i32; scc| -> i32 { with_flag(d.overflowing_add(k.into()), scc) })
        }
        "add_nc_u64" => op!(|a: u64, b: u64| -> u64 { a.wrapping_add(b) }),
        "sub_nc_u64" => op!(|a: u64, b: u64| -> u64 { a.wrapping_sub(b) }),
        "lshl1_add_u32" => op!(|a: u32, b: u32; scc| -> u32 { shift_and_add(a, 1, b, scc) }),
        "lshl2_add_u32" => op!(|a: u32, b: u32; scc| -> u32 { shift_and_add(a, 2, b, scc) }),
        "lshl3_add_u32" => op!(|a: u32, b: u32; scc| -> u32 { shift_and_add(a, 3, b, scc) }),
        "lshl4_add_u32" => op!(|a: u32, b: u32; scc| -> u32 { shift_and_add(a, 4, b, scc) }),
        "mul_i32" => op!(|a: i32, b: i32| -> i32 { a.wrapping_mul(b) }),
        "mulk_i32" => op!(|k: i16, d: i32| -> i32 { d.wrapping_mul(k.into()) }),
        "mul_u64" => op!(|a: u64, b: u64| -> u64 { a.wrapping_mul(b) }),
        "mul_hi_u32" => {
            op!(|a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 })
        }
        "mul_hi_i32" => {
            op!(|a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 })
        }
        "min_u32" => op!(|a: u32, b: u32; scc| -> u32 { with_flag((a.min(b), a < b), scc) }),
        "min_i32" => op!(|a: i32, b: i32; scc| -> i32 { with_flag((a.min(b), a < b), scc) }),
        "max_u32" => op!(|a: u32, b: u32; scc| -> u32 { with_flag((a.max(b), a > b), scc) }),
        "max_i32" => op!(|a: i32, b: i32; scc| -> i32 { with_flag((a.max(b), a > b), scc) }),
        "abs_i32" => op!(nonzero |a: i32| -> i32 { a.wrapping_abs() }),
        "absdiff_i32" => op!(nonzero |a: i32, b: i32| -> i32 { a.wrapping_sub(b).wrapping_abs() }),
        "ashr_i32" => op!(nonzero |a: i32, b: u32| -> i32 { a.wrapping_shr(b) }),
        "ashr_i64" => op!(nonzero |a: i64, b: u32| -> i64 { a.wrapping_shr(b) }),
        "movk_i32" | "sext_i32_i16" => op!(|a: i32| -> i32 { (a as i16).into() }),
        "sext_i32_i8" => op!(|a: i32| -> i32 { (a as i8).into() }),
        "cmovk_i32" => op!(|k: i16, d: i32; scc| -> i32 { if *scc { k.into() } else { d } }),
        _ => return None,
    })
}

/// The instructions that exist as `_b32` and as `_b64`.
macro_rules! bits {
    ($table:ident, $word:ty) => {
        fn $table(name: &str) -> Option<Definition> {
            const ONE: $word = 1;
            Some(match name {
                "mov" => op!(|a: $word| -> $word { a }),
                "cmov" | "cselect" => op!(|a: $word, b: $word; scc| -> $word { if *scc { a } else { b } }),
                "not" => op!(nonzero |a: $word| -> $word { !a }),
                "and" => op!(nonzero |a: $word, b: $word| -> $word { a & b }),
                "or" => op!(nonzero |a: $word, b: $word| -> $word { a | b }),
                "xor" => op!(nonzero |a: $word, b: $word| -> $word { a ^ b }),
                "nand" => op!(nonzero |a: $word, b: $word| -> $word { !(a & b) }),
                "nor" => op!(nonzero |a: $word, b: $word| -> $word { !(a | b) }),
                "xnor" => op!(nonzero |a: $word, b: $word| -> $word { !(a ^ b) }),
                "andn1" | "and_not0" => op!(nonzero |a: $word, b: $word| -> $word { !a & b }),
                "andn2" | "and_not1" => op!(nonzero |a: $word, b: $word| -> $word { a & !b }),
                "orn1" | "or_not0" => op!(nonzero |a: $word, b: $word| -> $word { !a | b }),
                "orn2" | "or_not1" => op!(nonzero |a: $word, b: $word| -> $word { a | !b }),
                "lshl" => op!(nonzero |a: $word, b: u32| -> $word { a.wrapping_shl(b) }),
                "lshr" => op!(nonzero |a: $word, b: u32| -> $word { a.wrapping_shr(b) }),
                "bfm" => op!(|a: u32, b: u32| -> $word { (ONE.wrapping_shl(a) - 1).wrapping_shl(b) }),
                "brev" => op!(|a: $word| -> $word { a.reverse_bits() }),
                "bcnt0_i32" => op!(nonzero |a: $word| -> u32 { a.count_zeros() }),
                "bcnt1_i32" => op!(nonzero |a: $word| -> u32 { a.count_ones() }),
                "ff0_i32" => op!(|a: $word| -> u32 { position(a.trailing_ones(), <$word>::BITS) }),
                "ff1_i32" | "ctz_i32" => op!(|a: $word| -> u32 { position(a.trailing_zeros(), <$word>::BITS) }),
                "flbit_i32" => op!(|a: $word| -> u32 { position(a.leading_zeros(), <$word>::BITS) }),
                "bitset0" => op!(|bit: u32, d: $word| -> $word { d & !ONE.wrapping_shl(bit) }),
                "bitset1" => op!(|bit: u32, d: $word| -> $word { d | ONE.wrapping_shl(bit) }),
                "bitcmp0" => op!(nonzero |a: $word, bit: u32| -> bool { a.wrapping_shr(bit) & 1 == 0 }),
                "bitcmp1" => op!(nonzero |a: $word, bit: u32| -> bool { a.wrapping_shr(bit) & 1 == 1 }),
                "wqm" => op!(nonzero |a: $word| -> $word { occupied_quads(a.into_raw()).map(|quad| (ONE * 0xf) << (4 * quad)).sum() }),
                "quadmask" => op!(nonzero |a: $word| -> $word { occupied_quads(a.into_raw()).map(|quad| ONE << quad).sum() }),
                _ => return None,
            })
        }
    };
}

bits!(bits32, u32);
bits!(bits64, u64);

/// A search that ran through every bit gives -1.
fn position(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}

fn occupied_quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| mask >> (4 * quad) & 0xf != 0)
}

/// The field whose offset is in the low bits of `control`, and its width in bits 16 to 22.
fn extract(value: i128, control: u32, bits: u32, signed: bool) -> i128 {
    let (shifted, width) = (value >> (control % bits), control >> 16 & 0x7f);
    match width {
        0 => 0,
        _ if signed => shifted << (128 - width) >> (128 - width),
        _ => shifted & (i128::MAX >> (127 - width)),
    }
}

fn bit_fields(name: &str) -> Option<Definition> {
    Some(match name {
        "bfe_u32" => {
            op!(nonzero |a: u32, b: u32| -> u32 { extract(a.into(), b, 32, false) as u32 })
        }
        "bfe_i32" => op!(nonzero |a: i32, b: u32| -> i32 { extract(a.into(), b, 32, true) as i32 }),
        "bfe_u64" => {
            op!(nonzero |a: u64, b: u32| -> u64 { extract(a.into(), b, 64, false) as u64 })
        }
        "bfe_i64" => op!(nonzero |a: i64, b: u32| -> i64 { extract(a.into(), b, 64, true) as i64 }),
        "clz_i32_u32" => return bits32("flbit_i32"),
        "clz_i32_u64" => return bits64("flbit_i32"),
        "cls_i32" | "flbit_i32" => {
            op!(|a: i32| -> u32 { position((a ^ a >> 31).leading_zeros(), 32) })
        }
        "cls_i32_i64" | "flbit_i32_i64" => {
            op!(|a: i64| -> u32 { position((a ^ a >> 63).leading_zeros(), 64) })
        }
        "bitreplicate_b64_b32" => op!(|a: u32| -> u64 {
            (0..32)
                .map(|bit| u64::from(a >> bit & 1) * (3 << (2 * bit)))
                .sum()
        }),
        "pack_ll_b32_b16" => op!(|a: u32, b: u32| -> u32 { a & 0xffff | b << 16 }),
        "pack_lh_b32_b16" => op!(|a: u32, b: u32| -> u32 { a & 0xffff | b & 0xffff_0000 }),
        "pack_hl_b32_b16" => op!(|a: u32, b: u32| -> u32 { a >> 16 | b << 16 }),
        "pack_hh_b32_b16" => op!(|a: u32, b: u32| -> u32 { a >> 16 | b & 0xffff_0000 }),
        _ => return None,
    })
}

fn compare(name: &str) -> Option<Definition> {
    let (kind, rest) = name.split_once('_')?;
    let (relation, ty) = rest.split_once('_')?;
    macro_rules! relations {
        ($left:ty, $right:ty) => {
            match relation {
                "lt" => op!(nonzero |a: $left, b: $right| -> bool { a < <$left>::from(b) }),
                "le" => op!(nonzero |a: $left, b: $right| -> bool { a <= <$left>::from(b) }),
                "eq" => op!(nonzero |a: $left, b: $right| -> bool { a == <$left>::from(b) }),
                "lg" => op!(nonzero |a: $left, b: $right| -> bool { a != <$left>::from(b) }),
                "ge" => op!(nonzero |a: $left, b: $right| -> bool { a >= <$left>::from(b) }),
                "gt" => op!(nonzero |a: $left, b: $right| -> bool { a > <$left>::from(b) }),
                _ => return None,
            }
        };
    }
    Some(match (kind, ty) {
        ("cmp", "i32") => relations!(i32, i32),
        ("cmp", "u32") => relations!(u32, u32),
        ("cmp", "u64") => relations!(u64, u64),
        ("cmpk", "i32") => relations!(i32, i16),
        ("cmpk", "u32") => relations!(u32, u16),
        _ => return None,
    })
}

fn combine_with_exec(
    logic: Definition,
    saves_old: bool,
    statement: &Statement,
) -> Result<Action, Lack> {
    let [destination, source] = statement.exactly()?;
    let destination = ScalarDestination::new(&destination, logic.result)?;
    let source = Scalar::new(&source, logic.result)?;
    let exec = ScalarDestination {
        register: Sgpr::EXEC,
        ..destination
    };
    Ok(register_action(move |wave| {
        let old = wave.pair(Sgpr::EXEC);
        let new = (logic.compute)(source.read(wave), old, &mut wave.scc);
        destination.write(wave, if saves_old { old } else { new });
        exec.write(wave, new);
    }))
}
