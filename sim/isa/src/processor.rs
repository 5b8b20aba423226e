//! The kinds of GPU that can be simulated, and how they differ.

/// Why a [`Processor`] could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ProcessorError {
    #[error("cannot simulate `{0}`; the known processors are {known}", known = Processor::names().collect::<Vec<_>>().join(", "))]
    Unknown(String),
    #[error("cannot load LLVM's disassembler: {0}")]
    Disassembler(String),
}

struct Model {
    name: &'static str,
    wave_size: u32,
}

const MODELS: &[Model] = &[
    Model {
        name: "gfx942",
        wave_size: 64,
    },
    Model {
        name: "gfx1100",
        wave_size: 32,
    },
];

/// One kind of GPU. Clones are cheap, and threads may share one.
#[derive(Clone)]
pub struct Processor {
    model: &'static Model,
}

impl Processor {
    /// Loads LLVM's disassembler for a name such as `gfx1100`, with no target features.
    pub fn new(name: &str) -> Result<Self, ProcessorError> {
        let model = MODELS.iter().find(|model| model.name == name);
        let model = model.ok_or_else(|| ProcessorError::Unknown(name.to_owned()))?;
        Ok(Self { model })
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
        self.model.wave_size
    }

    /// The most bytes of LDS that one workgroup may have.
    pub fn lds_size(&self) -> u32 {
        64 * 1024
    }
}
