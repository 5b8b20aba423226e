//! Binds an operation from the tables to an instruction's operands and modifiers.

use super::alu::{Alu, Pair};
use super::destination::{Destination, Rest};
use super::dpp::Dpp;
use super::kernel::Definition;
use super::source::{Field, Source};
use super::{compare, convert, division, dot, float, integer};
use crate::action::{Action, action};
use crate::decode::{Lack, Operand, Place, Statement};
use crate::value::Type;
use crate::wave::Sgpr;

/// The 16-bit instructions that, even without true16, keep the other half of their destination, by the start of their names.
const PRESERVING: &[&str] = &[
    "mad_",
    "mac_",
    "madak",
    "madmk",
    "fma_",
    "div_fixup",
    "min3",
    "max3",
    "med3",
    "add_i16",
    "sub_i16",
    "bitop3",
    "ashr_pk",
    "cvt_pk_",
    "cvt_sr_",
];

fn look_up(name: &str, clamp: bool, statement: &mut Statement) -> Result<Definition, Lack> {
    let with_own_modifiers = match dot::definition(name, clamp, statement)? {
        None if name.starts_with("bitop3") => integer::truth_table(name, statement)?,
        None => convert::float8(name, statement)?,
        found => found,
    };
    let definition = with_own_modifiers
        .or_else(|| {
            clamp
                .then(|| integer::saturating(name).or_else(|| convert::clamped(name)))
                .flatten()
        })
        .or_else(|| integer::definition(name))
        .or_else(|| float::definition(name))
        .or_else(|| division::definition(name))
        .or_else(|| convert::definition(name))
        .or_else(|| compare::definition(name));
    match definition {
        Some(found)
            if clamp && !found.saturates && found.result.is_some_and(|ty| !ty.is_float()) =>
        {
            Err(Lack::modifier("clamp"))
        }
        found => found.ok_or_else(Lack::instruction),
    }
}

fn take_scale(statement: &mut Statement) -> Option<f32> {
    [("mul:2", 2.0), ("mul:4", 4.0), ("div:2", 0.5)]
        .into_iter()
        .find(|(text, _)| statement.flag(text))
        .map(|(_, scale)| scale)
}

/// An instruction's operands by their roles.
struct Roles {
    destination: Option<Operand>,
    flags: Option<Sgpr>,
    sources: Vec<Operand>,
}

impl Roles {
    fn assign(
        definition: &Definition,
        names_flags: bool,
        operands: &[Operand],
    ) -> Result<Self, Lack> {
        let mut operands = operands.iter().copied();
        let destination = definition.result.and_then(|_| operands.next());
        let flags = if names_flags {
            operands.next().map(|flags| flags.sgpr()).transpose()?
        } else {
            None
        };
        let mut sources: Vec<_> = operands.collect();
        // A last source that the text leaves out is VCC or, as in `v_fmac`, the destination.
        match definition.sources.get(sources.len()..) {
            Some([]) => {}
            Some([Type::Mask]) => sources.push(Operand::new(Place::Sgpr(Sgpr::VCC), 1)),
            Some([_]) => sources.push(destination.ok_or_else(Lack::operands)?),
            _ => return Err(Lack::operands()),
        }
        Ok(Self {
            destination,
            flags,
            sources,
        })
    }
}

fn assemble(
    definition: &Definition,
    sources: Vec<Source>,
    destination: Option<Destination>,
) -> Alu {
    Alu {
        kernel: definition.kernel.clone(),
        sources,
        destination,
        flags: None,
        flags_to_exec: false,
        dpp: None,
        keeps_denormals: definition.keeps_denormals,
        rounding: definition.rounding,
    }
}

/// A destination that takes a whole result, or for a 16-bit one a half of the register.
fn destination(operand: &Operand, ty: Type, high: bool, clamp: bool) -> Result<Destination, Lack> {
    let register = Operand {
        high: None,
        ..*operand
    }
    .vgpr()?;
    if operand.dwords != 1 + usize::from(ty.is_wide()) {
        return Err(Lack::operands());
    }
    let field = if ty.is_narrow() {
        Field::half(operand.high.unwrap_or(high))
    } else {
        Field::DWORD
    };
    Ok(Destination {
        register,
        ty,
        field,
        rest: Rest::Preserved,
        clamp: clamp && ty.is_float(),
        scale: None,
    })
}

/// One operation in any encoding: VOP1, VOP2, VOPC, VOP3, DPP or SDWA.
pub fn single(name: &str, statement: &mut Statement) -> Result<Alu, Lack> {
    let clamp = statement.flag("clamp");
    let mut definition = look_up(name, clamp, statement)?;
    let model = statement.target.model;
    let flags_to_exec = name.starts_with("cmpx_");
    let names_flags = definition.has_flag && (!flags_to_exec || model.cmpx_has_destination);
    let roles = Roles::assign(&definition, names_flags, &statement.operands)?;

    let mut high = statement.list("op_sel")?.unwrap_or_default();
    let pairs = is_packed_dot(name).then(|| std::mem::take(&mut high));
    let destination_high = if name.starts_with("fma_mix") {
        for (ty, half) in definition
            .sources
            .iter_mut()
            .zip(statement.bits("op_sel_hi", false)?)
        {
            *ty = if half { Type::F16 } else { Type::F32 };
        }
        name.starts_with("fma_mixhi")
    } else {
        definition.result.is_some() && high.pop() == Some(1)
    };

    let mut sources = Vec::new();
    for (index, (operand, &ty)) in roles.sources.iter().zip(&definition.sources).enumerate() {
        let field = statement
            .text(&format!("src{index}_sel"))
            .map(Field::parse)
            .transpose()?;
        sources.push(Source::new(
            operand,
            ty,
            high.get(index) == Some(&1),
            field,
        )?);
    }
    if let Some(op_sel) = pairs {
        take_pair_modifiers(&mut sources, &op_sel, statement)?;
    }

    let mut result = roles
        .destination
        .zip(definition.result)
        .map(|(operand, ty)| destination(&operand, ty, destination_high, clamp))
        .transpose()?;
    if let Some(result) = &mut result {
        if destination_high && !result.ty.is_narrow() {
            return Err(Lack::modifier("op_sel"));
        }
        let preserves =
            PRESERVING.iter().any(|prefix| name.starts_with(prefix)) && !name.contains("legacy");
        if !model.true16 && !preserves {
            result.rest = Rest::Zeroed;
        }
        if result.ty.is_float() {
            result.scale = take_scale(statement);
        }
        take_sdwa_destination(result, statement)?;
    }
    let dpp = Dpp::take(statement)?.map(Box::new);
    Ok(Alu {
        flags: roles.flags,
        flags_to_exec,
        dpp,
        ..assemble(&definition, sources, result)
    })
}

/// Whether it is a dot product of pairs that has the modifiers of packed math.
fn is_packed_dot(name: &str) -> bool {
    ["dot2_f32", "dot2_i32", "dot2_u32"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

fn take_pair_modifiers(
    sources: &mut [Source],
    op_sel: &[u8],
    statement: &mut Statement,
) -> Result<(), Lack> {
    let op_sel_hi = statement.bits("op_sel_hi", true)?;
    let (neg_lo, neg_hi) = (
        statement.bits("neg_lo", false)?,
        statement.bits("neg_hi", false)?,
    );
    for (index, source) in sources.iter_mut().enumerate().take(2) {
        source.select_halves([op_sel.get(index) == Some(&1), op_sel_hi[index]]);
        source.negate_halves(neg_lo[index], neg_hi[index]);
    }
    // The addend is one 32-bit value, whose sign is that of a high half.
    sources[2].negate_halves(false, neg_lo[2]);
    Ok(())
}

fn take_sdwa_destination(
    destination: &mut Destination,
    statement: &mut Statement,
) -> Result<(), Lack> {
    let Some(field) = statement.text("dst_sel").map(Field::parse).transpose()? else {
        return Ok(());
    };
    destination.rest = match statement.text("dst_unused") {
        Some("UNUSED_PAD") => Rest::Zeroed,
        Some("UNUSED_SEXT") => Rest::SignExtended,
        Some("UNUSED_PRESERVE") => Rest::Preserved,
        _ => return Err(Lack::modifier("dst_unused")),
    };
    if field == Field::DWORD {
        destination.rest = Rest::Zeroed;
    } else {
        destination.field = field;
    }
    Ok(())
}

/// Packed math: the plain operation twice, each time on the halves that `op_sel` picks.
pub fn packed(name: &str, statement: &mut Statement) -> Result<Pair, Lack> {
    let clamp = statement.flag("clamp");
    let selected = [
        statement.bits("op_sel", false)?,
        statement.bits("op_sel_hi", true)?,
    ];
    let negated = [
        statement.bits("neg_lo", false)?,
        statement.bits("neg_hi", false)?,
    ];
    let mut definition = look_up(name, clamp, statement)?;
    if name == "mov_b32" {
        // Each half moves a source of its own.
        definition.sources.push(Type::U32);
    }
    let result = definition.result.ok_or_else(Lack::instruction)?;
    let roles = Roles::assign(&definition, false, &statement.operands)?;
    let whole = roles.destination.ok_or_else(Lack::operands)?;
    let half = |half: usize| {
        let source = |index: usize, ty: Type, high: bool| {
            let operand = Operand {
                neg: negated[half][index],
                ..*roles.sources.get(index).ok_or_else(Lack::operands)?
            };
            match ty {
                Type::F16 => Source::new(&operand, ty, high, None),
                // An inline constant of a packed integer instruction has 32 bits.
                Type::U16 | Type::I16 => Source::new(&as_dword(operand), ty, high, None),
                _ => Source::new(&dword_of(operand, high), ty, false, None),
            }
        };
        let sources = match name {
            "mov_b32" => vec![source(half, Type::U32, selected[0][half])?],
            _ => (0..)
                .zip(&definition.sources)
                .map(|(index, &ty)| source(index, ty, selected[half][index]))
                .collect::<Result<_, _>>()?,
        };
        let operand = if result.is_narrow() {
            whole
        } else {
            dword_of(whole, half == 1)
        };
        Ok::<_, Lack>(assemble(
            &definition,
            sources,
            Some(destination(&operand, result, half == 1, clamp)?),
        ))
    };
    Ok(Pair([half(0)?, half(1)?]))
}

fn as_dword(operand: Operand) -> Operand {
    match operand.place {
        Place::Float(value) => Operand {
            place: Place::Literal((value as f32).to_bits().into()),
            ..operand
        },
        _ => operand,
    }
}

/// One dword of a 64-bit operand.
fn dword_of(operand: Operand, high: bool) -> Operand {
    let place = match operand.place {
        place if !high => place,
        Place::Vgpr(first) => Place::Vgpr(first + 1),
        Place::Sgpr(first) => Place::Sgpr(first.plus(1)),
        Place::Integer(value) => Place::Integer(value >> 32),
        _ => Place::Nothing,
    };
    Operand {
        place,
        dwords: 1,
        ..operand
    }
}

/// An operation whose result goes to a scalar register, or for a compare to SCC.
pub fn scalar(name: &str, statement: &mut Statement) -> Result<Action, Lack> {
    let (name, high) = if name == "cvt_hi_f32_f16" {
        ("cvt_f32_f16", true)
    } else {
        (name, false)
    };
    let clamp = statement.flag("clamp");
    let definition = look_up(name, clamp, statement)?;
    let roles = Roles::assign(&definition, false, &statement.operands)?;
    let sources = roles
        .sources
        .iter()
        .zip(&definition.sources)
        .map(|(operand, &ty)| Source::new(operand, ty, high, None));
    let sources = sources.collect::<Result<_, _>>()?;
    let scale = take_scale(statement);
    let result = definition.result.map(|ty| Destination {
        register: 0,
        ty,
        field: Field::DWORD,
        rest: Rest::Zeroed,
        clamp,
        scale,
    });
    let register = roles
        .destination
        .map(|operand| operand.sgpr())
        .transpose()?;
    let alu = assemble(&definition, sources, result);
    Ok(action(move |wave, machine| {
        let (value, flag) = alu.compute_scalar(wave, &mut machine.workbench)?;
        match register {
            Some(register) => wave.set_sgpr(register, value),
            None => wave.scc = flag,
        }
        Ok(())
    }))
}
