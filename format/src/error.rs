//! Why a table or a profile was refused.

/// Each message starts with the field at fault. The caller adds the file or the symbol.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("magic: not a gpupgo table; LLVM's own GPU scheme uses this name for one of pointers")]
    ForeignTable,
    #[error(
        "version: table format {found} is newer than {known}, which this release reads; upgrade gpupgo"
    )]
    NewerTable { found: u64, known: u64 },
    #[error(
        "version: wave format {found} is newer than {known}, which this release reads; upgrade gpupgo"
    )]
    NewerWaves { found: u64, known: u64 },
    #[error(
        "{field}: raw profile version {found} is not 10 (LLVM 19 to 22) or 11 (LLVM 23 and 24)"
    )]
    RawVersion { field: &'static str, found: u64 },
    #[error("Version: a profile in {found} cannot be added to one in {expected}")]
    OtherKind { found: String, expected: String },
    #[error("{field}: {value} is over the limit of {limit}")]
    OverLimit {
        field: &'static str,
        value: u64,
        limit: u64,
    },
    #[error("{field}: needs {needed} bytes, but only {left} are left")]
    Truncated {
        field: &'static str,
        needed: u64,
        left: u64,
    },
    #[error("{field}: cannot read {size} bytes at {address:#x}: {cause}")]
    Unreadable {
        field: &'static str,
        address: u64,
        size: u64,
        cause: String,
    },
    #[error("{field}: {problem}")]
    Invalid {
        field: &'static str,
        problem: String,
    },
}

impl Error {
    pub(crate) fn check_limit(field: &'static str, value: u64, limit: u64) -> Result<(), Self> {
        if value <= limit {
            return Ok(());
        }
        Err(Self::OverLimit {
            field,
            value,
            limit,
        })
    }

    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Invalid { field, problem }
    }
}
