//! The `ds_` instructions that reach LDS.

use super::atomic;
use super::flat::{Access, Addressing, LanePart};
use super::transfer::{Atomic, Format, Transfer};
use crate::action::{Action, LaneAction, Machine, Outcome, action, for_each_lane};
use crate::decode::{Lack, Operand, Statement};
use crate::row::{POISON, Row};
use crate::scalar::Scalar;
use crate::storage::{Segment, Space};
use crate::wave::{Sgpr, Wave, lanes};

/// Two transfers, at two offsets from one address.
struct TwoAddresses {
    addressing: [Addressing; 2],
    transfers: [Transfer; 2],
}

impl LaneAction for TwoAddresses {
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        // The first load may overwrite the address.
        let (first, second) = (
            self.addressing[0].addresses(wave),
            self.addressing[1].addresses(wave),
        );
        self.transfers[0].perform(Space::Lds, &first, wave.exec(), wave, machine)?;
        self.transfers[1].perform(Space::Lds, &second, wave.exec(), wave, machine)
    }
}

pub fn lower(words: &[&str], statement: &mut Statement) -> Result<Action, Lack> {
    let (&verb, mut words) = words.split_first().ok_or_else(Lack::instruction)?;
    // The spacing of the offsets of a two-address instruction, in elements.
    let (verb, stride) = match (verb.strip_suffix("2st64"), verb.strip_suffix('2'), words) {
        (Some(verb), ..) => (verb, Some(64)),
        (_, Some(verb), _) => (verb, Some(1)),
        (.., ["2addr", "stride64", rest @ ..]) => {
            words = rest;
            (verb, Some(64))
        }
        (.., ["2addr", rest @ ..]) => {
            words = rest;
            (verb, Some(1))
        }
        _ => (verb, None),
    };
    let verb = match verb {
        "read" => "load",
        "write" => "store",
        "wrxchg" | "storexchg" => "swap",
        other => other,
    };
    if let Some(stride) = stride {
        return two_addresses(verb, words, stride, statement);
    }
    let offset = statement.number("offset")?.unwrap_or(0);
    let plain =
        |words: &[&str], data| super::vector_transfer(&[&[verb], words].concat(), data, None);
    let (addressing, transfer) = match (verb, words, &statement.operands[..]) {
        ("append", [], [result]) => {
            return Ok(count_lanes(result.vgpr()?, offset, u32::wrapping_add));
        }
        ("consume", [], [result]) => {
            return Ok(count_lanes(result.vgpr()?, offset, u32::wrapping_sub));
        }
        ("load", ["b64", "tr", element], [result, address]) => {
            return transposed(element, result, at(address, offset)?);
        }
        ("load" | "store", ["addtid", words @ ..], [data]) => (
            Addressing {
                base: Scalar::Register(Sgpr::M0),
                lane_part: LanePart::LaneDword,
                offset,
            },
            plain(words, data)?,
        ),
        ("load", _, [data, address]) | ("store", _, [address, data]) => {
            (at(address, offset)?, plain(words, data)?)
        }
        (_, _, [result, address, data @ ..]) if words.contains(&"rtn") => (
            at(address, offset)?,
            atomic(verb, words, data, Some(result.vgpr()?))?,
        ),
        (_, _, [address, data @ ..]) => (at(address, offset)?, atomic(verb, words, data, None)?),
        _ => return Err(Lack::instruction()),
    };
    Ok(Access {
        space: Some(Space::Lds),
        addressing,
        transfer,
    }
    .into_action())
}

fn at(address: &Operand, offset: i64) -> Result<Addressing, Lack> {
    Ok(Addressing {
        base: Scalar::Constant(0),
        lane_part: LanePart::Offset(address.vgpr()?),
        offset,
    })
}

fn atomic(
    verb: &str,
    words: &[&str],
    data: &[Operand],
    result: Option<usize>,
) -> Result<Transfer, Lack> {
    let name = if matches!(verb, "cmpst" | "cmpstore") {
        "cmpswap"
    } else {
        verb
    };
    let operation = atomic::parse(&[&[name], words].concat()).ok_or_else(Lack::instruction)?;
    let data = match (data, operation.has_second_operand) {
        // gfx9 takes the expected value first.
        ([expected, new], true) if verb == "cmpst" => [new.vgpr()?, expected.vgpr()?],
        ([first, second], true) => [first.vgpr()?, second.vgpr()?],
        ([only], false) => [only.vgpr()?; 2],
        _ => return Err(Lack::operands()),
    };
    Ok(Transfer::Atomic(Atomic {
        change: operation.change,
        wide: operation.wide,
        data,
        result,
    }))
}

fn two_addresses(
    verb: &str,
    words: &[&str],
    stride: i64,
    statement: &mut Statement,
) -> Result<Action, Lack> {
    let format =
        Format::parse(&words[words.len().saturating_sub(1)..]).ok_or_else(Lack::instruction)?;
    let offsets = [statement.number("offset0")?, statement.number("offset1")?];
    let offsets = offsets.map(|offset| offset.unwrap_or(0) * stride * format.bytes as i64);
    let halves = |result: &Operand| result.vgpr().map(|first| [first, first + format.bytes / 4]);
    let (address, transfers) = match (verb, &statement.operands[..]) {
        ("load", [result, address]) => (
            address,
            halves(result)?.map(|register| Transfer::Load(format, register)),
        ),
        ("store", [address, first, second]) => (
            address,
            [first.vgpr()?, second.vgpr()?].map(|register| Transfer::Store(format, register)),
        ),
        ("swap", [result, address, first, second]) => {
            let [low, high] = halves(result)?;
            (
                address,
                [
                    atomic(verb, words, &[*first], Some(low))?,
                    atomic(verb, words, &[*second], Some(high))?,
                ],
            )
        }
        _ => return Err(Lack::operands()),
    };
    Ok(TwoAddresses {
        addressing: [at(address, offsets[0])?, at(address, offsets[1])?],
        transfers,
    }
    .into_action())
}

/// Each lane reads 64 bits, and together 16 lanes have a matrix of 16 columns. Then each gets one column.
fn transposed(element: &str, result: &Operand, addressing: Addressing) -> Result<Action, Lack> {
    let bits = element[1..]
        .parse::<usize>()
        .map_err(|_| Lack::instruction())?;
    let (result, held) = (result.vgpr()?, 64 / bits);
    Ok(action(move |wave, machine| {
        let (exec, addresses) = (wave.exec(), addressing.addresses(wave));
        let mut read = [u64::from(POISON) << 32 | u64::from(POISON); 64];
        for_each_lane(exec, |lane| {
            read[lane] = u64::from_le_bytes(machine.lds.read(lane, addresses[lane])?);
            Ok(())
        })?;
        for lane in lanes(exec) {
            let element = |row: usize| {
                let index = row * 16 + lane % 16;
                read[lane / 16 * 16 + index / held] >> (index % held * bits) & ((1 << bits) - 1)
            };
            let column: u64 = (0..held).map(|row| element(row) << (row * bits)).sum();
            wave.vgprs[result].0[lane] = column as u32;
            wave.vgprs[result + 1].0[lane] = (column >> 32) as u32;
        }
        Ok(())
    }))
}

/// Changes a counter by the number of active lanes, and gives each its old value.
///
/// LLVM puts the counter's address in M0, but AMD's manuals say that in LDS the offset is the whole address.
fn count_lanes(result: usize, offset: i64, change: fn(u32, u32) -> u32) -> Action {
    action(move |wave, machine| {
        let exec = wave.exec();
        let old = machine.lds.update(0, offset as u64, false, |old| {
            change(old as u32, exec.count_ones()).into()
        })?;
        wave.vgprs[result].merge(&Row([old as u32; 64]), exec);
        Ok(())
    })
}
