//! Compiles and runs with one release of IREE.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use gpupgo_tests::{Invocation, Outcome, Run, tools};

use crate::programs::{Input, Program};

/// The last with `--iree-hip-pass-plugin-path`, and the newest.
pub const OLD: Release = Release(3, 5);
pub const NEW: Release = Release(3, 14);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

/// The releases that `IREE_RELEASES` names, as in `2.9 3.0`, or else [`OLD`] and [`NEW`].
pub fn releases() -> Vec<Release> {
    let parse = |word: &str| {
        let (major, minor) = word.split_once('.')?;
        Some(Release(major.parse().ok()?, minor.parse().ok()?))
    };
    let list = env::var("IREE_RELEASES").unwrap_or_default();
    let named = Vec::from_iter(list.split_whitespace().map(|word| parse(word).expect(word)));
    if named.is_empty() {
        vec![OLD, NEW]
    } else {
        named
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Release {
    pub fn tool(self, name: &str) -> PathBuf {
        Path::new(&tools::setting(&format!("IREE_{}_{}", self.0, self.1))).join(name)
    }

    /// In the others, one lane of a reduction's workgroup stores the sum.
    pub fn stores_sums_from_every_lane(self) -> bool {
        matches!(self, Self(3, 7 | 8))
    }

    pub fn plugin_flag(self, plugin: &Path) -> String {
        let flag = if self <= OLD {
            "iree-hip-pass-plugin-path"
        } else {
            "load"
        };
        format!("--{flag}={}", plugin.display())
    }

    pub fn plain(self, source: &Path, arch: &str, output: &Path) -> Invocation {
        let family = if self < Release(3, 11) { "hip" } else { "rocm" };
        (Invocation::new(self.tool("iree-compile"))
            .arg(source)
            .arg("-o")
            .arg(output))
        .args([
            "--iree-hal-target-device=hip",
            &format!("--iree-{family}-target={arch}"),
        ])
    }

    pub fn with_plugin(self, source: &Path, arch: &str, output: &Path) -> Invocation {
        (self.plain(source, arch, output)).arg(self.plugin_flag(&tools::product("libgpupgo.so")))
    }

    /// Runs a module in a new directory beside it, and returns its result too.
    pub fn compute(self, module: &Path, arch: &str, inputs: &[Input]) -> (Outcome, Vec<f32>) {
        let dir = module.with_extension("run");
        fs::create_dir(&dir).unwrap();
        let mut run = (Run::new(&self.tool("iree-run-module"))
            .gpus(&[arch])
            .in_dir(&dir))
        .env("LD_LIBRARY_PATH", tools::rocm().join("lib"))
        .args(["--device=hip", "--function=main", "--output=@result.bin"])
        .arg(format!("--module={}", module.display()));
        for (index, input) in inputs.iter().enumerate() {
            fs::write(dir.join(format!("{index}.bin")), &input.bytes).unwrap();
            run = run.arg(format!("--input={}=@{index}.bin", input.ty));
        }
        let outcome = run.succeed();
        let result = fs::read(dir.join("result.bin")).unwrap();
        let result = Vec::from_iter(
            result
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes)),
        );
        (outcome, result)
    }

    /// Runs a module, and checks its result against the CPU's.
    pub fn run(self, module: &Path, arch: &str, program: &Program) -> Outcome {
        let (outcome, result) = self.compute(module, arch, &program.inputs);
        let right = Vec::from_iter(program.result.iter().map(|&value| value as f32));
        assert!(
            result == right,
            "{result:?}\nis not {right:?}\n{}",
            outcome.output
        );
        outcome
    }
}
