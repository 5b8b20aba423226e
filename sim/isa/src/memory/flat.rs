//! The `global_`, `scratch_` and `flat_` instructions.

use super::transfer::{Addresses, Format, Transfer};
use crate::action::{Action, LaneAction, Machine, Outcome, action, for_each_lane};
use crate::decode::{Lack, Operand, Place, Statement};
use crate::row::Row;
use crate::scalar::Scalar;
use crate::storage::{Segment, Space};
use crate::value::Type;
use crate::wave::{Sgpr, Wave, lanes};

/// What each lane adds to the wave's base address.
#[derive(Clone, Copy)]
pub enum LanePart {
    Nothing,
    Offset(usize),
    Pointer(usize),
    /// Four times the lane's number.
    LaneDword,
}

#[derive(Clone, Copy)]
pub struct Addressing {
    pub base: Scalar,
    pub lane_part: LanePart,
    pub offset: i64,
}

impl Addressing {
    #[inline(always)]
    fn base(&self, wave: &Wave) -> u64 {
        self.base.read(wave).wrapping_add_signed(self.offset)
    }

    #[inline(always)]
    pub fn addresses(&self, wave: &Wave) -> Addresses {
        let base = self.base(wave);
        let (low, high) = match self.lane_part {
            LanePart::Nothing => (&Row::ZERO, &Row::ZERO),
            LanePart::Offset(register) => (&wave.vgprs[register], &Row::ZERO),
            LanePart::Pointer(register) => (&wave.vgprs[register], &wave.vgprs[register + 1]),
            LanePart::LaneDword => (&LANE_DWORDS, &Row::ZERO),
        };
        let mut addresses = [0; 64];
        for (lane, address) in addresses.iter_mut().enumerate() {
            *address = base.wrapping_add(u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32);
        }
        addresses
    }
}

const LANE_DWORDS: Row = {
    let (mut row, mut lane) = (Row::ZERO, 0);
    while lane < 64 {
        row.0[lane] = 4 * lane as u32;
        lane += 1;
    }
    row
};

pub struct Access {
    /// `None` where each lane's address decides.
    pub space: Option<Space>,
    pub addressing: Addressing,
    pub transfer: Transfer,
}

impl LaneAction for Access {
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        let (exec, transfer) = (wave.exec(), &self.transfer);
        if let (Some(Space::Scratch), LanePart::Nothing) = (self.space, self.addressing.lane_part)
            && machine.tracer.is_none()
            && let Some(outcome) =
                transfer.perform_spill(self.addressing.base(wave) as u32, exec, wave)
        {
            transfer.count(Space::Scratch, exec, machine);
            return outcome;
        }
        let addresses = self.addressing.addresses(wave);
        if let Some(space) = self.space {
            transfer.count(space, exec, machine);
            return transfer.perform(space, &addresses, exec, wave, machine);
        }
        let mut remaining = exec;
        while let Some(first) = lanes(remaining).next() {
            let (leader, space) = (addresses[first], Space::of_flat(addresses[first]));
            // Unoptimised code reaches each local variable through a flat pointer that is the same in every lane.
            let uniform = remaining & !lanes_where(&addresses, |address| address == leader) == 0;
            let active = if uniform {
                remaining
            } else {
                remaining & lanes_where(&addresses, |address| Space::of_flat(address) == space)
            };
            transfer.count(space, active, machine);
            let spilled = if uniform && space == Space::Scratch && machine.tracer.is_none() {
                transfer.perform_spill(leader as u32, active, wave)
            } else {
                None
            };
            spilled
                .unwrap_or_else(|| transfer.perform(space, &addresses, active, wave, machine))?;
            remaining &= !active;
        }
        Ok(())
    }
}

#[inline(always)]
fn lanes_where(addresses: &Addresses, test: impl Fn(u64) -> bool) -> u64 {
    let mut mask = 0;
    for (lane, &address) in addresses.iter().enumerate() {
        mask |= u64::from(test(address)) << lane;
    }
    mask
}

pub fn lower(
    kind: &str,
    words: &[&str],
    returns: bool,
    statement: &mut Statement,
) -> Result<Action, Lack> {
    let (space, base_type) = match kind {
        "global" => (Some(Space::Global), Type::U64),
        "scratch" => (Some(Space::Scratch), Type::U32),
        _ => (None, Type::U64),
    };
    let offset = statement.number("offset")?.unwrap_or(0);
    let addressing = |lane_part, base: &[Operand]| {
        let base = base
            .first()
            .map_or(Ok(Scalar::Constant(0)), |base| Scalar::new(base, base_type))?;
        Ok::<_, Lack>(Addressing {
            base,
            lane_part,
            offset,
        })
    };
    let (addressing, transfer) = match (words, &statement.operands[..]) {
        (["load", "lds", words @ ..], [address, base @ ..]) => {
            let format = Format::parse(words)
                .filter(|format| format.bytes <= 16)
                .ok_or_else(Lack::instruction)?;
            let access = Access {
                space,
                addressing: addressing(lane_part(address)?, base)?,
                transfer: Transfer::Load(format, 0),
            };
            return Ok(into_lds(access.into_action(), format.bytes, offset));
        }
        ([verb, "addtid", ty], [data, base @ ..]) => (
            addressing(LanePart::LaneDword, base)?,
            super::vector_transfer(&[verb, ty], data, None)?,
        ),
        (["atomic", ..], [result, address, data, base @ ..]) if returns => (
            addressing(lane_part(address)?, base)?,
            super::vector_transfer(words, data, Some(result))?,
        ),
        (["load", ..], [data, address, base @ ..]) | (_, [address, data, base @ ..]) => (
            addressing(lane_part(address)?, base)?,
            super::vector_transfer(words, data, None)?,
        ),
        _ => return Err(Lack::operands()),
    };
    Ok(Access {
        space,
        addressing,
        transfer,
    }
    .into_action())
}

fn lane_part(address: &Operand) -> Result<LanePart, Lack> {
    Ok(match (address.place, address.dwords) {
        (Place::Nothing, _) => LanePart::Nothing,
        (_, 1) => LanePart::Offset(address.vgpr()?),
        _ => LanePart::Pointer(address.vgpr()?),
    })
}

/// Turns a load into the first registers into one that leaves them as they were, and puts each lane's data in LDS after the
/// address in M0. A lane has a dword there, or for a wider load four.
pub fn into_lds(load: Action, bytes: usize, offset: i64) -> Action {
    let dwords = bytes.div_ceil(4);
    let stride = 4 * dwords.next_power_of_two();
    action(move |wave, machine| {
        let mut rows = wave.vgprs[..dwords].to_vec();
        load(wave, machine)?;
        wave.vgprs[..dwords].swap_with_slice(&mut rows);
        let base = u64::from(wave.sgpr(Sgpr::M0)).wrapping_add_signed(offset);
        for_each_lane(wave.exec(), |lane| {
            rows.iter().enumerate().try_for_each(|(index, row)| {
                let address = base.wrapping_add((stride * lane + 4 * index) as u64);
                machine.lds.write(lane, address, row.0[lane].to_le_bytes())
            })
        })
    })
}
