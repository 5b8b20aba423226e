//! Why a module cannot cross the bridge.

use std::path::PathBuf;

use gpupgo_plan::options;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that the bridge assumes of IREE does not hold.
    #[error("{0}")]
    Iree(String),
    /// IREE's module is still as it was.
    #[error("IREE refuses the instrumented module: {0}")]
    Refused(String),
    #[error("cannot read this line of LLVM IR: {0}")]
    Unreadable(String),
    #[error("the passes {0}, so their result cannot be used; please report this")]
    Changed(&'static str),
    #[error("{0}, and under IREE also use=DIR")]
    UnknownOption(options::Error),
    #[error(transparent)]
    Option(options::Error),
    #[error("option 'use' in {} needs a directory: use=DIR", options::VARIABLE)]
    NoDirectory,
    #[error(
        "option '{0}' is not supported under IREE, whose branches and accesses have no place in the source"
    )]
    Unsupported(&'static str),
    #[error(
        "{} has no profile for {processor}; make one with `gpupgo run --out DIR`",
        directory.display()
    )]
    NoProfile {
        directory: PathBuf,
        processor: String,
    },
    #[error("{0}")]
    NoTool(String),
    #[error("{} failed ({status}):\n{output}", program.display())]
    Tool {
        program: PathBuf,
        status: std::process::ExitStatus,
        output: String,
    },
    #[error("{what}: {source}")]
    Io {
        what: String,
        source: std::io::Error,
    },
}

impl Error {
    pub fn unreadable(line: &str) -> Self {
        Self::Unreadable(line.trim().to_owned())
    }

    pub fn io(what: impl ToString) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            what: what.to_string(),
            source,
        }
    }

    /// Whether another release of IREE would not have this error.
    pub fn blames_iree(&self) -> bool {
        matches!(self, Self::Iree(_) | Self::Refused(_) | Self::Unreadable(_))
    }
}
