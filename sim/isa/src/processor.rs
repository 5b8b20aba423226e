//! One kind of GPU: its model, and a disassembler for it.

use std::sync::Arc;

use crate::decode::{Disassembler, Target};
use crate::model::{MODELS, Model};
use crate::wave::WaveSize;

/// Why a [`Processor`] could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ProcessorError {
    #[error("cannot simulate `{0}`; the known processors are {known}", known = Processor::names().collect::<Vec<_>>().join(", "))]
    Unknown(String),
    #[error("cannot load LLVM's disassembler: {0}")]
    Disassembler(String),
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
        let disassembler = Disassembler::new(model).map_err(ProcessorError::Disassembler)?;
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
        if self.model.wave32 { 32 } else { 64 }
    }

    pub fn simds_per_compute_unit(&self) -> u32 {
        self.model.simds_per_compute_unit
    }

    /// The most bytes of LDS that one workgroup may have.
    pub fn lds_size(&self) -> u32 {
        self.model.lds_size
    }

    pub(crate) fn target(&self, wave_size: WaveSize) -> Target {
        Target {
            model: self.model,
            wave_size,
        }
    }
}
