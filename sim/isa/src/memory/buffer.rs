//! The untyped `buffer_` instructions, which go through a descriptor and check its bounds.

use super::flat::into_lds;
use super::transfer::{Format, Transfer};
use crate::FaultKind;
use crate::action::{Action, Machine, Outcome, action};
use crate::decode::{Lack, Operand, Place, Statement};
use crate::row::Row;
use crate::scalar::Scalar;
use crate::storage::Space;
use crate::value::Type;
use crate::wave::{Sgpr, Wave, lanes};

const SWIZZLE: u32 = 1 << 31;
const ADD_LANE_NUMBER: u32 = 1 << 23;

/// The descriptor through which gfx90a reaches scratch memory. Its base counts bytes of the whole wave.
pub const SCRATCH_BUFFER: [u32; 4] = [0, SWIZZLE, u32::MAX, ADD_LANE_NUMBER];

pub struct Resource([u32; 4]);

impl Resource {
    pub fn read(wave: &Wave, first: Sgpr) -> Self {
        Self(std::array::from_fn(|index| wave.sgpr(first.plus(index))))
    }

    pub fn base(&self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1] & 0xffff) << 32
    }

    pub fn stride(&self) -> u64 {
        (self.0[1] >> 16 & 0x3fff).into()
    }

    pub fn records(&self) -> u64 {
        self.0[2].into()
    }

    fn is_scratch(&self) -> bool {
        self.0[1] == SCRATCH_BUFFER[1] && self.0[3] == SCRATCH_BUFFER[3]
    }
}

struct Access {
    selects_check: bool,
    resource: Sgpr,
    index: Option<usize>,
    lane_offset: Option<usize>,
    wave_offset: Scalar,
    offset: u32,
    transfer: Transfer,
}

impl Access {
    fn lane_offset(&self, wave: &Wave, lane: usize) -> u32 {
        self.lane_offset
            .map_or(0, |register| wave.vgprs[register].0[lane])
            .wrapping_add(self.offset)
    }

    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        let resource = Resource::read(wave, self.resource);
        if resource.is_scratch() && self.index.is_none() {
            self.execute_in_scratch(&resource, wave, machine)
        } else if resource.0[1] & SWIZZLE != 0 || resource.0[3] & ADD_LANE_NUMBER != 0 {
            Err(FaultKind::Unsupported("swizzled buffers".to_owned()).into())
        } else {
            self.execute_in_global(&resource, wave, machine)
        }
    }

    fn execute_in_scratch(
        &self,
        resource: &Resource,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Outcome {
        let base =
            (resource.base() + self.wave_offset.read(wave)) as u32 / wave.size.lanes() as u32;
        let exec = wave.exec();
        self.transfer.count(Space::Scratch, exec, machine);
        if self.lane_offset.is_none()
            && let Some(outcome) =
                self.transfer
                    .perform_spill(base.wrapping_add(self.offset), exec, wave)
        {
            return outcome;
        }
        let addresses =
            std::array::from_fn(|lane| base.wrapping_add(self.lane_offset(wave, lane)).into());
        self.transfer
            .perform(Space::Scratch, &addresses, exec, wave, machine)
    }

    /// Out of range, a load gives zero and a store does nothing. Each dword is checked by itself.
    fn execute_in_global(
        &self,
        resource: &Resource,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Outcome {
        let (exec, wave_offset) = (wave.exec(), self.wave_offset.read(wave));
        let places: [(u64, u64); 64] = std::array::from_fn(|lane| {
            (
                self.index
                    .map_or(0, |register| wave.vgprs[register].0[lane])
                    .into(),
                self.lane_offset(wave, lane).into(),
            )
        });
        let (parts, bytes) = match self.transfer {
            Transfer::Load(format, _) | Transfer::Store(format, _) => {
                (format.bytes.div_ceil(4), format.bytes.min(4))
            }
            Transfer::Atomic(atomic) => (1, if atomic.wide { 8 } else { 4 }),
        };
        for part in 0..parts {
            let skipped = 4 * part as u64;
            let fits = |&lane: &usize| {
                self.fits(
                    resource,
                    places[lane].0,
                    places[lane].1 + skipped + bytes as u64,
                    wave_offset,
                )
            };
            let inside = lanes(exec)
                .filter(fits)
                .fold(0, |mask, lane| mask | 1 << lane);
            let addresses = places.map(|(index, offset)| {
                resource.base() + wave_offset + index * resource.stride() + offset + skipped
            });
            let transfer = match self.transfer {
                Transfer::Load(format, first) => {
                    Transfer::Load(Format { bytes, ..format }, first + part)
                }
                Transfer::Store(format, first) => {
                    Transfer::Store(Format { bytes, ..format }, first + part)
                }
                atomic => atomic,
            };
            transfer.count(Space::Global, inside, machine);
            transfer.perform(Space::Global, &addresses, inside, wave, machine)?;
            match transfer {
                Transfer::Load(format, register) => {
                    format.deposit(&Row::ZERO, &mut wave.vgprs[register], exec & !inside)
                }
                Transfer::Atomic(atomic) => {
                    for register in atomic
                        .result
                        .into_iter()
                        .flat_map(|first| first..first + bytes / 4)
                    {
                        wave.vgprs[register].merge(&Row::ZERO, exec & !inside);
                    }
                }
                Transfer::Store(..) => {}
            }
        }
        Ok(())
    }

    /// Whether an access that ends at offset `end` of record `index` is in range.
    fn fits(&self, resource: &Resource, index: u64, end: u64, wave_offset: u64) -> bool {
        let check = if self.selects_check {
            // OOB_SELECT.
            resource.0[3] >> 28 & 3
        } else if self.index.is_some() && resource.stride() != 0 {
            1
        } else {
            3
        };
        match check {
            0 => index < resource.records() && end <= resource.stride(),
            1 => index < resource.records(),
            2 => resource.records() != 0,
            _ => wave_offset + end <= resource.records(),
        }
    }
}

pub fn lower(words: &[&str], returns: bool, statement: &mut Statement) -> Result<Action, Lack> {
    let to_lds = statement.flag("lds");
    if to_lds {
        statement
            .operands
            .insert(0, Operand::new(Place::Vgpr(0), 1));
    }
    let [data, address, resource, wave_offset] = statement.exactly()?;
    let (indexed, offset_by_lane) = (statement.flag("idxen"), statement.flag("offen"));
    let offset = statement.number("offset")?.unwrap_or(0);
    let access = Access {
        selects_check: statement.target.model.selectable_bounds_check,
        resource: resource.sgpr()?,
        index: indexed.then(|| address.vgpr()).transpose()?,
        lane_offset: offset_by_lane
            .then(|| address.vgpr())
            .transpose()?
            .map(|first| first + usize::from(indexed)),
        wave_offset: Scalar::new(&wave_offset, Type::U32)?,
        offset: offset as u32,
        transfer: super::vector_transfer(words, &data, returns.then_some(&data))?,
    };
    let bytes = match access.transfer {
        Transfer::Load(format, _) => format.bytes,
        _ => 0,
    };
    let access = action(move |wave, machine| access.execute(wave, machine));
    Ok(if to_lds {
        into_lds(access, bytes, offset)
    } else {
        access
    })
}
