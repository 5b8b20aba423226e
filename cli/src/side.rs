//! The sides that a program's counts come from: each GPU architecture, and the host.

use std::fmt;

/// A processor's name, without target features: `gfx90a`, `gfx10-3-generic`, `sm_90`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture(String);

impl Architecture {
    /// Reads a processor's name or a target ID, such as `gfx942:xnack-`.
    pub fn parse(target_id: &str) -> Option<Self> {
        let processor = target_id.split(':').next()?;
        let model = processor
            .strip_prefix("gfx")
            .or(processor.strip_prefix("sm_"))?;
        let well_formed = match model.strip_suffix("-generic") {
            Some(family) => family.split('-').all(is_number),
            None => is_number(
                model
                    .strip_suffix(|c| matches!(c, 'a'..='f'))
                    .unwrap_or(model),
            ),
        };
        well_formed.then(|| Self(processor.to_owned()))
    }

    pub fn is_nvidia(&self) -> bool {
        self.0.starts_with("sm_")
    }

    /// Every target ID by which clang may know this processor, spelt as clang spells it.
    pub fn target_ids(&self) -> Vec<String> {
        let without_features = ["sm_", "gfx103", "gfx11", "gfx120"];
        if without_features
            .iter()
            .any(|family| self.0.starts_with(family))
        {
            return vec![self.0.clone()];
        }
        ["", ":sramecc+", ":sramecc-"]
            .iter()
            .flat_map(|ecc| ["", ":xnack+", ":xnack-"].map(|xnack| format!("{self}{ecc}{xnack}")))
            .collect()
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Device(Architecture),
    Host,
}

impl Side {
    /// The name of this side's merged profile.
    pub fn merged_name(&self) -> String {
        format!("{self}.profdata")
    }

    /// The side whose merged profile has this name.
    pub fn of_merged(name: &str) -> Option<Self> {
        match name.strip_suffix(".profdata")? {
            "host" => Some(Self::Host),
            stem => Architecture::parse(stem).map(Self::Device),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Device(architecture) => architecture.fmt(out),
            Self::Host => out.write_str("host"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processors_are_told_from_other_words() {
        for name in ["gfx942", "gfx90a", "gfx1100", "gfx10-3-generic", "sm_90a"] {
            assert_eq!(Architecture::parse(name).unwrap().to_string(), name);
        }
        for name in [
            "",
            "gfx",
            "gfxtest",
            "gfx942_run",
            "gfx-generic",
            "sm_",
            "native",
        ] {
            assert_eq!(Architecture::parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_target_id_names_its_processor() {
        let id = "gfx942:sramecc+:xnack-";
        let architecture = Architecture::parse(id).unwrap();
        assert_eq!(architecture.to_string(), "gfx942");
        assert!(architecture.target_ids().contains(&id.to_owned()));
    }
}
