//! One loaded code object and its decoded instructions.

use std::sync::OnceLock;

use crate::decode::{Disassembly, LONGEST_INSTRUCTION};
use crate::lower::{Instruction, lower};
use crate::storage::Global;
use crate::wave::WaveSize;
use crate::{Culprit, Fault, FaultKind, Processor};

const PAGE_DWORDS: usize = 256;

/// A slot for each dword. Pages appear on first use, since a library runs little of its code.
type Page = [OnceLock<Instruction>; PAGE_DWORDS];
type Pages = Box<[OnceLock<Box<Page>>]>;

/// One loaded code object. It decodes each instruction once, on first use; threads may share it.
pub struct Code {
    pub(crate) processor: Processor,
    start: u64,
    len: u64,
    /// The same bytes mean different things to the two wave sizes.
    pages: [OnceLock<Pages>; 2],
}

impl Code {
    /// Describes the code object loaded at device addresses `start..start + len`. Its instructions must not change.
    pub fn new(processor: &Processor, start: u64, len: u64) -> Self {
        Self {
            processor: processor.clone(),
            start,
            len,
            pages: Default::default(),
        }
    }

    pub(crate) fn instructions(&self, wave_size: WaveSize) -> Instructions<'_> {
        let count = (self.len.div_ceil(4) as usize).div_ceil(PAGE_DWORDS);
        let pages = self.pages[wave_size as usize]
            .get_or_init(|| (0..count).map(|_| OnceLock::new()).collect());
        Instructions {
            code: self,
            start: self.start,
            pages,
            wave_size,
        }
    }
}

/// A code object's instructions, as waves of one size see them.
#[derive(Clone, Copy)]
pub(crate) struct Instructions<'a> {
    code: &'a Code,
    start: u64,
    pages: &'a [OnceLock<Box<Page>>],
    wave_size: WaveSize,
}

impl<'a> Instructions<'a> {
    /// The slots from `pc` to the end of its page, or none if that page is new.
    #[inline(always)]
    pub fn slots_from(&self, pc: u64) -> &'a [OnceLock<Instruction>] {
        let dword = (pc.wrapping_sub(self.start) / 4) as usize;
        let page = self.pages.get(dword / PAGE_DWORDS).and_then(OnceLock::get);
        page.map_or(&[], |page| &page[dword % PAGE_DWORDS..])
    }

    #[cold]
    pub fn decode(&self, pc: u64, memory: &mut Global) -> Result<&'a Instruction, FaultKind> {
        let disassembly = self.disassemble(pc, memory)?;
        let instruction = lower(&disassembly, self.code.processor.target(self.wave_size))?;
        let dword = ((pc - self.start) / 4) as usize;
        let page = self.pages[dword / PAGE_DWORDS]
            .get_or_init(|| Box::new([const { OnceLock::new() }; PAGE_DWORDS]));
        Ok(page[dword % PAGE_DWORDS].get_or_init(|| instruction))
    }

    /// Blames the instruction at `pc`.
    #[cold]
    pub fn fault(&self, kind: FaultKind, pc: u64, culprit: Culprit, memory: &mut Global) -> Fault {
        let instruction = self
            .disassemble(pc, memory)
            .map(|found| found.text)
            .unwrap_or_default();
        Fault {
            kind,
            pc,
            instruction,
            culprit: Some(culprit),
        }
    }

    fn disassemble(&self, pc: u64, memory: &mut Global) -> Result<Disassembly, FaultKind> {
        let offset = pc.wrapping_sub(self.start);
        if offset >= self.code.len {
            return Err(FaultKind::OutsideCode);
        }
        let mut bytes = [0; LONGEST_INSTRUCTION];
        let wanted = (self.code.len - offset).min(LONGEST_INSTRUCTION as u64) as usize;
        let len = memory.read_prefix(pc, &mut bytes[..wanted])?;
        let disassembly = self
            .code
            .processor
            .disassembler
            .disassemble(&bytes[..len], self.wave_size);
        disassembly.ok_or(FaultKind::IllegalInstruction)
    }
}
