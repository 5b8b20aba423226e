//! From an instruction's bytes to a statement, by way of LLVM's text.

mod disassembler;
mod namespace;
mod operand;
mod statement;

pub use disassembler::{Disassembler, Disassembly, LONGEST_INSTRUCTION};
pub use operand::{Operand, Place, registers_needed};
pub use statement::Statement;

use crate::FaultKind;
use crate::model::Model;
use crate::wave::WaveSize;

/// What an instruction's meaning depends on, besides its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub model: &'static Model,
    pub wave_size: WaveSize,
}

/// A part of an instruction that the simulator does not implement.
#[derive(Debug)]
pub struct Lack(pub String);

impl Lack {
    pub fn instruction() -> Self {
        Self("this instruction".to_owned())
    }

    pub fn operands() -> Self {
        Self("this form of the instruction's operands".to_owned())
    }

    pub fn modifier(name: &str) -> Self {
        Self(format!("`{name}` on this instruction"))
    }
}

impl From<Lack> for FaultKind {
    fn from(lack: Lack) -> Self {
        Self::Unsupported(lack.0)
    }
}
