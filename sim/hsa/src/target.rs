//! A GPU's processor and features, and the code objects that suit them.

use std::fmt;
use std::str::FromStr;

/// `EF_AMDGPU_MACH` values, each with the processors that run its code.
const MACHINES: &[(u32, &[&str])] = &[
    (0x2c, &["gfx900"]),
    (0x2f, &["gfx906"]),
    (0x30, &["gfx908"]),
    (0x3f, &["gfx90a"]),
    (0x4c, &["gfx942"]),
    (0x4f, &["gfx950"]),
    (0x36, &["gfx1030"]),
    (0x41, &["gfx1100"]),
    (0x46, &["gfx1101"]),
    (0x47, &["gfx1102"]),
    (0x44, &["gfx1103"]),
    (0x43, &["gfx1150"]),
    (0x4a, &["gfx1151"]),
    (0x48, &["gfx1200"]),
    (0x4e, &["gfx1201"]),
    // The generic targets.
    (0x51, &["gfx900", "gfx906"]),
    (0x5f, &["gfx942", "gfx950"]),
    (0x53, &["gfx1030"]),
    (
        0x54,
        &[
            "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151",
        ],
    ),
    (0x59, &["gfx1200", "gfx1201"]),
];

/// A target ID, such as `gfx942:sramecc+:xnack-`. A feature is `None` if the processor lacks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{processor} has no feature `{feature}`")]
pub struct UnknownFeature {
    processor: String,
    feature: String,
}

impl Target {
    pub fn isa_name(&self) -> String {
        format!("amdgcn-amd-amdhsa--{self}")
    }

    /// Whether a code object (version 4 or later) with these ELF flags runs here.
    pub fn runs(&self, flags: u32) -> bool {
        // Two bits for each feature: unsupported, any, off, on.
        let suits = |ours: Option<bool>, shift: u32| match flags >> shift & 3 {
            0 | 1 => true,
            wanted => ours == Some(wanted == 3),
        };
        let processor = self.processor.as_str();
        let mut machines = MACHINES.iter();
        machines.any(|(machine, names)| *machine == flags & 0xff && names.contains(&processor))
            && suits(self.xnack, 8)
            && suits(self.sramecc, 10)
    }
}

impl FromStr for Target {
    type Err = UnknownFeature;

    fn from_str(text: &str) -> Result<Self, UnknownFeature> {
        let mut parts = text.split(':');
        let processor = parts.next().unwrap_or_default();
        let gfx9 = processor.starts_with("gfx9");
        let mut target = Self {
            processor: processor.to_owned(),
            sramecc: (gfx9 && processor != "gfx900").then_some(true),
            xnack: gfx9.then_some(false),
        };
        for feature in parts {
            let setting = match feature {
                "sramecc+" | "sramecc-" => target.sramecc.as_mut(),
                "xnack+" | "xnack-" => target.xnack.as_mut(),
                _ => None,
            };
            *setting.ok_or_else(|| UnknownFeature {
                processor: processor.to_owned(),
                feature: feature.to_owned(),
            })? = feature.ends_with('+');
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        text.parse().unwrap()
    }

    #[test]
    fn features_default_to_those_of_a_usual_machine() {
        assert_eq!(target("gfx942").to_string(), "gfx942:sramecc+:xnack-");
        assert_eq!(
            target("gfx942:xnack+").to_string(),
            "gfx942:sramecc+:xnack+"
        );
        assert_eq!(target("gfx1100").isa_name(), "amdgcn-amd-amdhsa--gfx1100");
    }

    #[test]
    fn a_feature_that_the_processor_lacks_is_named() {
        let error = "gfx1100:xnack+".parse::<Target>().unwrap_err();
        assert_eq!(error.to_string(), "gfx1100 has no feature `xnack+`");
    }

    #[test]
    fn code_must_match_in_processor_and_features() {
        assert!(target("gfx942").runs(0x54c));
        assert!(target("gfx942").runs(0xe4c));
        assert!(!target("gfx942").runs(0x74c));
        assert!(!target("gfx942").runs(0x41));
        assert!(target("gfx1100").runs(0x0100_0054));
    }

    #[test]
    fn every_simulated_processor_has_a_machine_number() {
        for name in gpupgo_isa::Processor::names() {
            assert!(MACHINES.iter().any(|(_, names)| *names == [name]), "{name}");
        }
    }
}
