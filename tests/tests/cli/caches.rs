//! Behind ccache and sccache, the object is the one that the compiler alone gives, and is cached.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compile::hip_library;
use crate::{gpupgo, hip_flags, install};

const SOURCE: &str = r#"#include "gpu.h"
__global__ void k(int *v, int cut) {
  if (threadIdx.x < cut) for (int j = 0; j < v[63]; j++) v[threadIdx.x] += j * v[j];
  else v[threadIdx.x] = 7;
  // Each training has another case tested first.
  switch (cut) {
  case 1: v[60] = v[v[0] & 7]; break;
  case 20: v[61] += 2; break;
  case 40: v[61] *= v[1]; break;
  case 59: v[62] ^= v[2] * cut;
  }
}
int main(int count, char **) {
  int *v, h[64] = {};
  h[63] = 3;
  hipMalloc((void **)&v, 256);
  hipMemcpy(v, h, 256, hipMemcpyHostToDevice);
  k<<<1, 60>>>(v, count > 1 ? 59 : 1);
  return hipDeviceSynchronize();
}
"#;

struct Project {
    scratch: Scratch,
    command: PathBuf,
    /// The setting that names the cache.
    cache: &'static str,
}

impl Project {
    fn new(name: &str, cache: &'static str) -> Self {
        let scratch = Scratch::new(name);
        scratch.write("a.hip", SOURCE);
        let command = install(&scratch.path("pre fix"));
        Self {
            scratch,
            command,
            cache,
        }
    }

    fn start(&self, program: impl Into<PathBuf>) -> Invocation {
        let store = self.scratch.path("store");
        // A socket's path is short, so it has an abstract name.
        let socket = format!("\\x00gpupgo-test-{}", std::process::id());
        (Invocation::new(program.into()).current_dir(self.scratch.dir()))
            .env("CCACHE_DIR", &store)
            .env("SCCACHE_DIR", &store)
            .env("SCCACHE_SERVER_UDS", socket)
            .env("SCCACHE_IDLE_TIMEOUT", "120")
            .env("CARGO_INCREMENTAL", "0")
    }

    fn cc(&self, mode: &str) -> Invocation {
        let cc = self.start(&self.command).arg("cc");
        cc.args(mode.split(' ')).arg("--")
    }

    fn object(&self, compiler: Invocation) -> Vec<u8> {
        // Otherwise the object holds a hash of the command line.
        let own = "-O2 -fuse-cuid=none -x hip -c a.hip -o a.o".split(' ');
        compiler.args(hip_flags()).args(own).succeed();
        fs::read(self.scratch.path("a.o")).unwrap()
    }

    fn hits(&self) -> u64 {
        let cache = self.start(tools::setting(self.cache));
        let (option, labels) = match self.cache {
            "CCACHE" | "NEWER_CCACHE" => (
                "--print-stats",
                &["direct_cache_hit", "preprocessed_cache_hit"][..],
            ),
            _ => ("--show-stats", &["Cache hits  "][..]),
        };
        let statistics = cache.arg(option).succeed().stdout;
        let rows = statistics.lines();
        let numbers = rows.flat_map(|row| labels.iter().filter_map(|it| row.strip_prefix(it)));
        numbers.map(|it| it.trim().parse::<u64>().unwrap()).sum()
    }

    /// The first compile must miss, and the second hit. Gives the object.
    #[track_caller]
    fn assert_is_new(&self, cc: Invocation) -> Vec<u8> {
        let clang = tools::llvm("clang++");
        let (alone, before) = (self.object(cc.clone().arg(&clang)), self.hits());
        for hits in [before, before + 1] {
            let cached = cc.clone().arg(tools::setting(self.cache)).arg(&clang);
            assert!(self.object(cached) == alone, "the objects differ");
            assert_eq!(self.hits(), hits);
        }
        alone
    }

    /// Leaves the GPU's profile alone in `merged`.
    fn train(&self, argument: Option<&str>) {
        let run = gpupgo(&self.scratch, "run --sim gfx1100 --out raw -- ./app");
        run.args(argument).succeed();
        gpupgo(&self.scratch, "merge raw -o merged").succeed();
        fs::remove_dir_all(self.scratch.path("raw")).unwrap();
        fs::remove_file(self.scratch.path("merged/host.profdata")).unwrap();
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if self.cache == "SCCACHE" {
            let cache = self.start(tools::setting(self.cache));
            cache.arg("--stop-server").output();
        }
    }
}

fn every_change_misses_once(project: &Project) {
    project.assert_is_new(project.cc("--coverage"));
    project.assert_is_new(project.cc("--coverage").env("GPUPGO_OPTIONS", "slots=1"));
    (project.scratch).write("a.hip", SOURCE.replace("else v", "else    v"));
    project.assert_is_new(project.cc("--coverage"));
    let plugin = project.scratch.path("pre fix/lib/libgpupgo_passes.so");
    let grow = Invocation::new("truncate").args(["-s", "+1"]);
    grow.arg(plugin).succeed();
    project.assert_is_new(project.cc("--coverage"));

    let generate = project.cc("--generate --divergence");
    project.assert_is_new(generate.clone());
    let link = generate.arg(tools::llvm("clang++")).args(hip_library());
    link.args(["a.o", "-o", "app"]).succeed();
    let [first, second] = [None, Some("most")].map(|argument| {
        project.train(argument);
        project.assert_is_new(project.cc("--use merged"))
    });
    assert!(first != second, "the profile has no effect");
}

#[test]
fn behind_ccache() {
    every_change_misses_once(&Project::new("cli-ccache", "CCACHE"));
}

#[test]
fn behind_a_newer_ccache() {
    every_change_misses_once(&Project::new("cli-newer-ccache", "NEWER_CCACHE"));
}

#[test]
fn behind_sccache() {
    every_change_misses_once(&Project::new("cli-sccache", "SCCACHE"));
}

#[test]
fn behind_a_link_to_ccache_that_has_the_compilers_name() {
    let project = Project::new("cli-ccache-link", "CCACHE");
    let link = project.scratch.path("clang++");
    symlink(tools::setting("CCACHE"), &link).unwrap();
    let cc = project.cc("--coverage").arg(link);
    let cc = cc.env("CCACHE_PATH", tools::setting("LLVM_BIN"));
    assert!(project.object(cc.clone()) == project.object(cc));
    assert_eq!(project.hits(), 1);
}
