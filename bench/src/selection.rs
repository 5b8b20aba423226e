//! The modes and variants that are compared, and the filters that choose among them.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::kernels::{KERNELS, Kernel};
use crate::skewed;

/// No counters: the baseline of times and results.
pub const PLAIN: &str = "plain";
/// Stock clang with `-fprofile-update=atomic`: the oracle of counts.
pub const STOCK: &str = "stock";
/// Stock clang with `-fprofile-use`.
pub const STOCK_USE: &str = "stock-use";
/// The plain image loaded a second time.
pub const NOISE: &str = "noise";
/// Our stand-in for LLVM 23's scheme.
pub const UPSTREAM: &str = "upstream";
/// The simple scheme: the oracle where stock clang also counts in the device library.
pub const SLOTS: &str = "slots";
pub const DEFAULT: &str = "default";
pub const DIVERGENCE: &str = "divergence";

const PLUGIN_OPTIONS: [(&str, &str); 4] = [
    (UPSTREAM, "slots=1,no-promote,count-library"),
    (SLOTS, "no-promote"),
    (DEFAULT, ""),
    (DIVERGENCE, "divergence"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Generate,
    Coverage,
    /// Nothing counts. Only the command `use` builds it.
    #[value(skip)]
    Use,
}

impl Mode {
    pub const ALL: [Self; 2] = [Self::Generate, Self::Coverage];

    pub fn has_oracle(self, variant: &str) -> bool {
        variant == STOCK || variant == SLOTS && self == Self::Generate
    }

    pub fn level(self) -> &'static str {
        match self {
            Self::Generate | Self::Use => "-O3",
            Self::Coverage => "-O2",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Generate => "generate",
            Self::Coverage => "coverage",
            Self::Use => "use",
        })
    }
}

/// Who lowers the counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counting {
    None,
    Stock,
    Plugin {
        options: String,
        /// By default, the one beside this program.
        path: Option<PathBuf>,
    },
    /// Nobody: the build uses the profiles in a folder.
    Use {
        merged: PathBuf,
        with_plugin: bool,
    },
}

impl Counting {
    pub fn plugin(options: &str) -> Self {
        let options = options.into();
        Self::Plugin {
            options,
            path: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    pub counting: Counting,
}

/// A variant from the command line.
#[derive(Clone, Debug)]
pub struct Extra(Variant);

impl Extra {
    pub const FORM: &str = "NAME:OPTIONS[:PLUGIN]";
    pub const HELP: &str = "Add a variant: its GPUPGO_OPTIONS, and perhaps another libgpupgo.so";
}

impl FromStr for Extra {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(3, ':');
        let (Some(name), Some(options)) = (parts.next(), parts.next()) else {
            return Err(format!("expected {}", Self::FORM));
        };
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        {
            return Err("a name is made of letters, digits, '-' and '_'".into());
        }
        let counting = Counting::Plugin {
            options: options.into(),
            path: parts.next().map(PathBuf::from),
        };
        let name = name.into();
        Ok(Self(Variant { name, counting }))
    }
}

/// An empty list means all.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Only these kernels
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    kernels: Vec<String>,
    /// Only these modes
    #[arg(long, value_delimiter = ',', value_name = "MODE,...")]
    modes: Vec<Mode>,
    /// Only these variants. Results and counts are always checked against plain and stock
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    variants: Vec<String>,
}

impl Selection {
    pub fn kernels(&self) -> Result<Vec<&'static Kernel>> {
        self.among(KERNELS.iter())
    }

    /// With those that only `use` builds.
    pub fn all_kernels(&self) -> Result<Vec<&'static Kernel>> {
        self.among(KERNELS.iter().chain(skewed::KERNELS))
    }

    fn among(
        &self,
        known: impl Iterator<Item = &'static Kernel> + Clone,
    ) -> Result<Vec<&'static Kernel>> {
        check_names("kernel", &self.kernels, known.clone().map(|it| it.name))?;
        Ok(known.filter(|it| allows(&self.kernels, it.name)).collect())
    }

    pub fn has_mode(&self, mode: Mode) -> bool {
        self.modes.is_empty() || self.modes.contains(&mode)
    }

    pub fn has_variant(&self, name: &str) -> bool {
        name == PLAIN || allows(&self.variants, name)
    }

    pub fn check_variants<'a>(&self, known: impl Iterator<Item = &'a str>) -> Result<()> {
        check_names("variant", &self.variants, known)
    }

    /// What to build in a mode: the references, the chosen variants and every extra one. The flag says
    /// whether a variant is measured, or only a reference.
    pub fn variants(&self, mode: Mode, extras: &[Extra]) -> Result<Vec<(Variant, bool)>> {
        let ours = PLUGIN_OPTIONS.map(|(name, options)| (name, Counting::plugin(options)));
        let mut variants = Vec::new();
        for (name, counting) in [(PLAIN, Counting::None), (STOCK, Counting::Stock)]
            .into_iter()
            .chain(ours)
        {
            let (measured, name) = (self.has_variant(name), name.into());
            variants.push((Variant { name, counting }, measured));
        }
        for Extra(extra) in extras {
            let name = &extra.name;
            let taken = name == NOISE || variants.iter().any(|(other, _)| other.name == *name);
            ensure!(!taken, "there is already a variant named {name}");
            variants.push((extra.clone(), true));
        }
        self.check_variants(variants.iter().map(|(variant, _)| &*variant.name))?;
        variants.retain(|(variant, measured)| *measured || mode.has_oracle(&variant.name));
        Ok(variants)
    }

    /// The same selection, for a child process.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let kernels = self.kernels.iter().map(|it| format!("--kernels={it}"));
        let modes = self.modes.iter().map(|it| format!("--modes={it}"));
        let variants = self.variants.iter().map(|it| format!("--variants={it}"));
        kernels.chain(modes).chain(variants)
    }
}

fn allows(filter: &[String], name: &str) -> bool {
    filter.is_empty() || filter.iter().any(|wanted| wanted == name)
}

fn check_names<'a>(
    what: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let known = Vec::from_iter(known);
    for name in wanted {
        ensure!(
            known.contains(&name.as_str()),
            "there is no {what} named {name}, only {}",
            known.join(", ")
        );
    }
    Ok(())
}
