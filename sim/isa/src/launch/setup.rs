//! The state in which the hardware starts each wave of a dispatch.

use super::descriptor::{Descriptor, UserValue};
use crate::memory::SCRATCH_BUFFER;
use crate::mode::Mode;
use crate::model::Model;
use crate::storage::Global;
use crate::wave::{Sgpr, Wave, WaveSize};
use crate::{Dispatch, FaultKind, Processor};

const MAX_WORKGROUP_SIZE: u64 = 1024;

/// One workgroup's place in the grid.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub id: [u32; 3],
    /// Smaller than the dispatch's at the grid's far edges.
    size: [u32; 3],
}

impl Position {
    fn work_items(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }

    /// The id of the work-item with this `index` in the workgroup.
    pub fn work_item(&self, index: usize) -> [u32; 3] {
        let ([width, height, _], index) = (self.size, index as u32);
        [
            index % width,
            index / width % height,
            index / width / height,
        ]
    }
}

pub struct Setup {
    model: &'static Model,
    descriptor: Descriptor,
    mode: Mode,
    user_sgprs: Vec<u32>,
    grid: [u32; 3],
    workgroup: [u32; 3],
    scratch_size: u32,
    pub lds_size: u32,
}

impl Setup {
    pub fn new(
        processor: &Processor,
        dispatch: &Dispatch,
        memory: &mut Global,
    ) -> Result<Self, FaultKind> {
        let work_items = dispatch
            .workgroup
            .iter()
            .fold(1u64, |all, &size| all.saturating_mul(size.into()));
        if !(1..=MAX_WORKGROUP_SIZE).contains(&work_items) {
            return Err(FaultKind::InvalidDispatch(format!(
                "a workgroup of {work_items} work-items"
            )));
        }
        if dispatch.group_segment_size > processor.lds_size() {
            return Err(FaultKind::InvalidDispatch(format!(
                "{} bytes of LDS",
                dispatch.group_segment_size
            )));
        }
        let descriptor = Descriptor::read(dispatch.descriptor, processor.model, memory)?;
        Ok(Self {
            model: processor.model,
            mode: descriptor.mode()?,
            user_sgprs: user_sgprs(&descriptor, dispatch, memory)?,
            grid: dispatch.grid,
            workgroup: dispatch.workgroup,
            scratch_size: dispatch.private_segment_size,
            lds_size: dispatch
                .group_segment_size
                .next_multiple_of(processor.model.lds_granule),
            descriptor,
        })
    }

    pub fn wave_size(&self) -> WaveSize {
        self.descriptor.wave_size()
    }

    /// Every workgroup, in the order in which hardware starts them.
    pub fn workgroups(&self) -> impl Iterator<Item = Position> {
        let [across, down, deep] =
            [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.workgroup[axis]));
        let ids = (0..deep)
            .flat_map(move |z| (0..down).flat_map(move |y| (0..across).map(move |x| [x, y, z])));
        ids.map(|id| {
            let size = [0, 1, 2].map(|axis| {
                self.workgroup[axis].min(self.grid[axis] - id[axis] * self.workgroup[axis])
            });
            Position { id, size }
        })
    }

    pub fn waves_in(&self, position: &Position) -> usize {
        position.work_items().div_ceil(self.wave_size().lanes())
    }

    pub fn new_wave(&self) -> Wave {
        Wave::new(
            self.wave_size(),
            self.descriptor.registers(),
            self.scratch_size,
        )
    }

    /// Makes `wave` the one with this `index` in its workgroup.
    pub fn start(&self, wave: &mut Wave, position: &Position, index: usize) {
        wave.poison();
        wave.pc = self.descriptor.entry();
        wave.mode = self.mode;
        for (register, &value) in self.user_sgprs.iter().enumerate() {
            wave.set_sgpr(Sgpr(0).plus(register), value);
        }
        self.set_system_sgprs(wave, position, index as u32);
        self.set_work_items(wave, position, index);
    }

    fn set_system_sgprs(&self, wave: &mut Wave, position: &Position, index: u32) {
        let descriptor = &self.descriptor;
        let [x, y, z] = position.id;
        let info = u32::from(index == 0) << 31
            | index << self.model.wave_index_bit
            | self.waves_in(position) as u32;
        let values = [
            (descriptor.wants_workgroup_id(0), x),
            (descriptor.wants_workgroup_id(1), y),
            (descriptor.wants_workgroup_id(2), z),
            (descriptor.wants_workgroup_info(), info),
            // Each wave has scratch memory of its own, so its offset is zero.
            (
                descriptor.wants_scratch() && !self.model.architected_scratch,
                0,
            ),
        ];
        let first = Sgpr(0).plus(descriptor.user_sgpr_count());
        for (offset, (_, value)) in values.into_iter().filter(|(wanted, _)| *wanted).enumerate() {
            wave.set_sgpr(first.plus(offset), value);
        }
        if self.model.architected_sgprs {
            let z = if descriptor.wants_workgroup_id(2) {
                z
            } else {
                0
            };
            wave.set_sgpr(Sgpr::TTMP.plus(7), y & 0xffff | z << 16);
            wave.set_sgpr(Sgpr::TTMP.plus(8), index << 25);
            wave.set_sgpr(Sgpr::TTMP.plus(9), x);
        }
    }

    fn set_work_items(&self, wave: &mut Wave, position: &Position, index: usize) {
        let first = index * wave.size.lanes();
        let live = wave.size.lanes().min(position.work_items() - first);
        wave.set_pair(Sgpr::EXEC, u64::MAX >> (64 - live));
        let [width, height, _] = position.size;
        let [mut x, mut y, mut z] = position.work_item(first);
        let wanted = (1 << (10 * self.descriptor.workitem_dimensions())) - 1;
        for id in &mut wave.vgprs[0].0[..live] {
            *id = (x | y << 10 | z << 20) & wanted;
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, z) = (0, z + 1);
                }
            }
        }
    }
}

fn user_sgprs(
    descriptor: &Descriptor,
    dispatch: &Dispatch,
    memory: &mut Global,
) -> Result<Vec<u32>, FaultKind> {
    let pair = |value: u64| [value as u32, (value >> 32) as u32];
    let mut sgprs = Vec::new();
    for value in descriptor.user_values() {
        match value {
            UserValue::PrivateSegmentBuffer => sgprs.extend(SCRATCH_BUFFER),
            UserValue::DispatchPointer => sgprs.extend(pair(dispatch.packet)),
            UserValue::QueuePointer => sgprs.extend(pair(dispatch.queue)),
            UserValue::KernargPointer => sgprs.extend(pair(dispatch.kernarg)),
            UserValue::DispatchId => sgprs.extend(pair(dispatch.id)),
            UserValue::FlatScratchInit => sgprs.extend(pair(0)),
            UserValue::PrivateSegmentSize => {
                sgprs.push(dispatch.private_segment_size.next_multiple_of(4))
            }
        }
    }
    for dword in descriptor.preloaded_dwords() {
        let mut bytes = [0; 4];
        memory.read_exact(dispatch.kernarg.wrapping_add(dword * 4), &mut bytes)?;
        sgprs.push(u32::from_le_bytes(bytes));
    }
    Ok(sgprs)
}
