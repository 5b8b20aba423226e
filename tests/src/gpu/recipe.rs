//! One way to build a program, for either vendor's GPUs.

use std::path::PathBuf;

use super::{Kit, nvidia};
use crate::build::{Build, Instrumentation};
use crate::tools;

#[derive(Clone, Debug)]
#[must_use]
pub struct Recipe {
    pub sources: Vec<PathBuf>,
    pub instrumentation: Instrumentation,
    pub level: char,
    pub flags: Vec<&'static str>,
    /// `GPUPGO_OPTIONS`.
    pub options: &'static str,
}

impl Recipe {
    /// Sources are relative to `tests/programs`, or absolute.
    pub fn new(sources: impl IntoIterator<Item: AsRef<std::path::Path>>, level: char) -> Self {
        Self {
            sources: sources.into_iter().map(tools::program).collect(),
            instrumentation: Instrumentation::Plain,
            level,
            flags: Vec::new(),
            options: "",
        }
    }

    pub fn with(&self, instrumentation: Instrumentation) -> Self {
        Self {
            instrumentation,
            ..self.clone()
        }
    }

    pub fn flag(mut self, flag: &'static str) -> Self {
        self.flags.push(flag);
        self
    }

    pub fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    pub fn is_rdc(&self) -> bool {
        self.flags.contains(&"-fgpu-rdc")
    }

    /// Builds the program `name` of the kit.
    pub fn link(&self, kit: &Kit, name: &str) {
        if nvidia::is_processor(&kit.arch) {
            nvidia::link(self, kit, name);
        } else if self.is_rdc() {
            self.for_amd(kit).link_from_objects(&kit.path(name));
        } else {
            self.for_amd(kit).link(&kit.path(name));
        }
    }

    /// Files for `llvm-cov` with the coverage mapping of the program `name`.
    pub fn mapped_objects(&self, kit: &Kit, name: &str) -> Vec<PathBuf> {
        if nvidia::is_processor(&kit.arch) {
            return nvidia::mapped_objects(self, kit, name);
        }
        let program = self.for_amd(kit).program_at(&kit.path(name));
        program.code_objects(&kit.arch)
    }

    fn for_amd(&self, kit: &Kit) -> Build {
        let build = Build::new(&self.sources).arch(&kit.arch).opt(self.level);
        (build.flags(&self.flags).options(self.options)).instrumentation(self.instrumentation)
    }
}
