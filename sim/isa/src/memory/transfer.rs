//! What a memory instruction moves between registers and memory, once each lane's address is known.

use super::atomic::Change;
use super::copy::{load, store};
use crate::MemoryAccess;
use crate::action::{Machine, Outcome, for_each_lane};
use crate::row::Row;
use crate::storage::{Segment, Space};
use crate::wave::Wave;

pub type Addresses = [u64; 64];

/// The size of a load or store, and where in a register its data lies.
#[derive(Clone, Copy)]
pub struct Format {
    pub bytes: usize,
    pub signed: bool,
    /// For a `d16` instruction, the bit at which its half of the register starts.
    pub half: Option<u32>,
}

impl Format {
    pub const DWORD: Self = Self {
        bytes: 4,
        signed: false,
        half: None,
    };

    /// Parses the words after `load` or `store`, in either generation's spelling.
    pub fn parse(words: &[&str]) -> Option<Self> {
        let mut format = Self {
            bytes: 0,
            ..Self::DWORD
        };
        for &word in words {
            match word {
                "d16" => format.half = Some(0),
                "hi" => format.half = Some(16),
                "u8" | "b8" | "ubyte" | "byte" => format.bytes = 1,
                "i8" | "sbyte" => (format.bytes, format.signed) = (1, true),
                "u16" | "b16" | "ushort" | "short" => format.bytes = 2,
                "i16" | "sshort" => (format.bytes, format.signed) = (2, true),
                "dword" => format.bytes = 4,
                _ => {
                    format.bytes = match word.strip_prefix("dwordx") {
                        Some(dwords) => dwords.parse::<usize>().ok()? * 4,
                        None => word.strip_prefix('b')?.parse::<usize>().ok()? / 8,
                    }
                }
            }
        }
        (format.bytes != 0).then_some(format)
    }

    #[inline(always)]
    pub fn extend(self, loaded: u32) -> u32 {
        let unused = 32 - 8 * self.bytes.min(4) as u32;
        if self.signed {
            ((loaded << unused) as i32 >> unused) as u32
        } else {
            loaded << unused >> unused
        }
    }

    /// Puts a load of less than a dword in its register.
    pub fn deposit(self, loaded: &Row, register: &mut Row, active: u64) {
        let (shift, kept) = self
            .half
            .map_or((0, 0), |shift| (shift, !(0xffff << shift)));
        let placed = std::array::from_fn(|lane| {
            register.0[lane] & kept | self.extend(loaded.0[lane]) << shift & !kept
        });
        register.merge(&Row(placed), active);
    }
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub change: Change,
    pub wide: bool,
    /// The registers of the change's two operands.
    pub data: [usize; 2],
    pub result: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Load(Format, usize),
    Store(Format, usize),
    Atomic(Atomic),
}

impl Transfer {
    /// Counts the instruction, if any of its lanes reached `space`.
    #[inline(always)]
    pub fn count(&self, space: Space, active: u64, machine: &mut Machine) {
        match (space, self) {
            (Space::Scratch, _) => machine.stats.scratch_accesses += u64::from(active != 0),
            (Space::Global, Self::Atomic(_)) => {
                machine.stats.global_atomics += u64::from(active != 0)
            }
            _ => {}
        }
    }

    pub fn perform(
        &self,
        space: Space,
        addresses: &Addresses,
        active: u64,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> Outcome {
        if let Some(tracer) = machine.tracer.filter(|_| active != 0) {
            let (kind, bytes) = match self {
                Self::Load(format, _) => ("load", format.bytes),
                Self::Store(format, _) => ("store", format.bytes),
                Self::Atomic(atomic) => ("atomic", 4 << u8::from(atomic.wide)),
            };
            tracer(&MemoryAccess {
                pc: wave.pc - 1,
                space,
                kind,
                bytes,
                active,
                addresses,
            });
        }
        match space {
            _ if active == 0 => Ok(()),
            Space::Global => {
                self.perform_in(&mut machine.global, addresses, active, &mut wave.vgprs)
            }
            Space::Lds => self.perform_in(&mut machine.lds, addresses, active, &mut wave.vgprs),
            Space::Scratch => {
                self.perform_in(&mut wave.scratch, addresses, active, &mut wave.vgprs)
            }
        }
    }

    /// Moves whole rows, where every lane has the same scratch address. `None` if the transfer is not one of whole dwords.
    #[inline(always)]
    pub fn perform_spill(&self, offset: u32, active: u64, wave: &mut Wave) -> Option<Outcome> {
        let (Self::Load(format, first) | Self::Store(format, first)) = *self else {
            return None;
        };
        if format.bytes < 4 || !offset.is_multiple_of(4) || active == 0 {
            return None;
        }
        let rows = match wave.scratch.rows(offset, format.bytes) {
            Ok(rows) => rows,
            Err(stop) => return Some(Err(stop.in_lane(active.trailing_zeros() as usize))),
        };
        for (row, register) in rows.iter_mut().zip(&mut wave.vgprs[first..]) {
            let (into, from) = if matches!(self, Self::Load(..)) {
                (register, row)
            } else {
                (row, register)
            };
            into.merge(from, active);
        }
        Some(Ok(()))
    }

    fn perform_in(
        &self,
        segment: &mut impl Segment,
        addresses: &Addresses,
        active: u64,
        vgprs: &mut [Row],
    ) -> Outcome {
        match *self {
            Self::Load(format, first) if format.bytes < 4 => {
                let mut loaded = [Row::ZERO];
                let load = if format.bytes == 1 {
                    load::<1, _>
                } else {
                    load::<2, _>
                };
                load(segment, addresses, active, &mut loaded)?;
                format.deposit(&loaded[0], &mut vgprs[first], active);
                Ok(())
            }
            Self::Store(format, first) if format.bytes < 4 => {
                let data = Row(vgprs[first]
                    .0
                    .map(|value| value >> format.half.unwrap_or(0)));
                let store = if format.bytes == 1 {
                    store::<1, _>
                } else {
                    store::<2, _>
                };
                store(segment, addresses, active, &[data])
            }
            Self::Load(format, first) => {
                let load = [load::<4, _>, load::<8, _>, load::<12, _>, load::<16, _>]
                    [format.bytes / 4 - 1];
                load(segment, addresses, active, &mut vgprs[first..])
            }
            Self::Store(format, first) => {
                let store = [store::<4, _>, store::<8, _>, store::<12, _>, store::<16, _>]
                    [format.bytes / 4 - 1];
                store(segment, addresses, active, &vgprs[first..])
            }
            Self::Atomic(Atomic {
                change,
                wide,
                data,
                result,
            }) => for_each_lane(active, |lane| {
                let [first, second] = data.map(|register| {
                    let high = if wide { vgprs[register + 1].0[lane] } else { 0 };
                    u64::from(vgprs[register].0[lane]) | u64::from(high) << 32
                });
                let old = segment.update(lane, addresses[lane], wide, |old| {
                    change(old, first, second)
                })?;
                if let Some(register) = result {
                    vgprs[register].0[lane] = old as u32;
                    if wide {
                        vgprs[register + 1].0[lane] = (old >> 32) as u32;
                    }
                }
                Ok(())
            }),
        }
    }
}
