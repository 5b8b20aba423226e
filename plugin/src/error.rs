//! Why a module cannot be instrumented.

use gpupgo_plan::{options, slots};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Options(#[from] options::Error),
    #[error(transparent)]
    Slots(#[from] slots::TooLarge),
    #[error(
        "{flag} is not supported in GPU code; remove it, or give it to the host alone with -Xarch_host"
    )]
    Mode { flag: &'static str },
    #[error("{0}; this compiler needs a newer gpupgo")]
    Format(gpupgo_format::Error),
    #[error("{intrinsic} is not supported in GPU code")]
    Intrinsic { intrinsic: String },
    #[error("cannot count on the target {triple}")]
    Target { triple: String },
    #[error("in function '{function}', an increment {problem}")]
    Increment {
        function: String,
        problem: &'static str,
    },
    #[error(
        "wave data needs the branches' places in the source; use `gpupgo flags --divergence`, or add -gline-tables-only"
    )]
    NoLocations,
    #[error("cannot read {}: {cause}", path.display())]
    WaveData {
        path: std::path::PathBuf,
        cause: String,
    },
    #[error("the module has more than 2^32 counters or test vectors")]
    TooManyCounters,
    #[error("the module already has {name}, with a body or with another type")]
    HelperTaken { name: &'static str },
    #[error("{name} is not a table that this version of gpupgo-lower made")]
    Table { name: String },
}
