//! The kinds of GPU that can be simulated, and how they differ.

use std::sync::Arc;

use crate::decode::Disassembler;
use crate::wave::WaveSize;

/// Why a [`Processor`] could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ProcessorError {
    #[error("cannot simulate `{0}`; the known processors are {known}", known = Processor::names().collect::<Vec<_>>().join(", "))]
    Unknown(String),
    #[error("cannot load LLVM's disassembler: {0}")]
    Disassembler(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    Gfx9,
    Gfx11,
    Gfx12,
}

/// What sets one processor apart from the others.
#[derive(Debug)]
pub(crate) struct Model {
    pub name: &'static str,
    pub generation: Generation,
    /// The hardware locates scratch memory itself; otherwise the kernel is given a buffer and its wave's offset.
    pub architected_scratch: bool,
}

const MODELS: &[Model] = &[
    Model {
        name: "gfx90a",
        generation: Generation::Gfx9,
        architected_scratch: false,
    },
    Model {
        name: "gfx942",
        generation: Generation::Gfx9,
        architected_scratch: true,
    },
    Model {
        name: "gfx1100",
        generation: Generation::Gfx11,
        architected_scratch: true,
    },
    Model {
        name: "gfx1201",
        generation: Generation::Gfx12,
        architected_scratch: true,
    },
];

/// What an instruction's meaning depends on, besides its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub generation: Generation,
    pub wave_size: WaveSize,
}

/// One kind of GPU. Clones are cheap, and threads may share one.
#[derive(Clone)]
pub struct Processor {
    pub(crate) model: &'static Model,
    pub(crate) disassembler: Arc<Disassembler>,
}

impl Processor {
    /// Loads LLVM's disassembler for a name such as `gfx1100`, with no target features.
    pub fn new(name: &str) -> Result<Self, ProcessorError> {
        let model = MODELS.iter().find(|model| model.name == name);
        let model = model.ok_or_else(|| ProcessorError::Unknown(name.to_owned()))?;
        let disassembler = Disassembler::new(model.name).map_err(ProcessorError::Disassembler)?;
        Ok(Self {
            model,
            disassembler: Arc::new(disassembler),
        })
    }

    /// The names that [`Processor::new`] accepts.
    pub fn names() -> impl Iterator<Item = &'static str> {
        MODELS.iter().map(|model| model.name)
    }

    pub fn name(&self) -> &'static str {
        self.model.name
    }

    /// The wave size that the agent reports. A kernel's own comes from its descriptor.
    pub fn wave_size(&self) -> u32 {
        if self.model.generation == Generation::Gfx9 {
            64
        } else {
            32
        }
    }

    /// The most bytes of LDS that one workgroup may have.
    pub fn lds_size(&self) -> u32 {
        64 * 1024
    }

    pub(crate) fn target(&self, wave_size: WaveSize) -> Target {
        Target {
            generation: self.model.generation,
            wave_size,
        }
    }
}
