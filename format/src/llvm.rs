//! The versions of LLVM, and all that the front door and the command must know of their differences.
//!
//! Differences in LLVM's headers are in `plugin/shim/versions.h`.

use std::fmt;
use std::ops::RangeInclusive;

/// The major versions that the passes work under. They all write raw profiles of version 10.
pub const SUPPORTED: RangeInclusive<u32> = 19..=22;

/// The section of `libgpupgo_passes.so` that holds the shim's source.
pub const SHIM_SECTION: &str = ".gpupgo_shim";

/// A release is `<major>.1`. A snapshot, such as ROCm's compiler, is `<major>.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    pub const NEWEST: Self = Self {
        major: *SUPPORTED.end(),
        minor: 1,
    };

    /// Reads text that starts as `19.1.7` or `20.0.0git` does.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim_start().split('.').map(|part| part.parse().ok());
        Some(Self {
            major: numbers.next()??,
            minor: numbers.next()??,
        })
    }

    /// The library that the front door hands over to. A snapshot has the ABI of no release.
    pub fn library(self) -> String {
        match self.minor {
            1 => format!("libgpupgo_llvm{}.so", self.major),
            _ => format!("libgpupgo_llvm{self}.so"),
        }
    }

    /// Why no build of the passes can serve this version, if none can.
    pub fn refusal(self) -> Option<String> {
        let (oldest, newest) = SUPPORTED.into_inner();
        (!SUPPORTED.contains(&self.major)).then(|| {
            format!(
                "gpupgo {} supports LLVM {oldest} to {newest}, not {self}. Compile with one of \
                 those: `gpupgo cc --coverage -- clang++-{newest} ...`",
                env!("CARGO_PKG_VERSION"),
            )
        })
    }

    /// The command that makes [`Self::library`].
    pub fn remedy(self, llvm_config: Option<&str>) -> String {
        let example = format!("PATH/TO/llvm-config-{}", self.major);
        format!("`gpupgo build-plugin {}`", llvm_config.unwrap_or(&example))
    }

    /// The newest indexed profile that it reads. 13 is 12 with other hashes from the front end.
    pub fn indexed_format(self) -> u32 {
        if self.major < 22 { 12 } else { 13 }
    }

    /// Whether the driver gives its profile flags to AMDGPU's front end. None gives them to NVPTX's.
    pub fn passes_profile_flags_on(self) -> bool {
        self.major >= 21
    }

    /// Whether a profile can make it copy barriers and cross-lane operations, and so part their lanes.
    pub fn copies_convergent_code(self) -> bool {
        self.major <= 22
    }

    /// Whether the front end must be told a profile's kind. Before, it had no option for that.
    pub fn needs_profile_kind(self) -> bool {
        self.major >= 22
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

/// The major versions whose `llvm-profdata` reads a raw format.
pub fn readers(raw_version: u32) -> Option<RangeInclusive<u32>> {
    match raw_version {
        9 => Some(18..=18),
        10 => Some(19..=22),
        11 => Some(23..=23),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_has_a_library_of_its_own() {
        let library = |text| Version::parse(text).map(Version::library);
        assert_eq!(library(" 22.1.8\n").unwrap(), "libgpupgo_llvm22.so");
        assert_eq!(library("22.0.0git").unwrap(), "libgpupgo_llvm22.0.so");
        assert_eq!(library("twenty"), None);
    }
}
