//! `gpupgo doctor`: tries a compiler on a tiny kernel, or looks into a binary, and says what is wrong.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::blocks;
use gpupgo_toolchain::tools::{PROFDATA, on_path};

use crate::containers::code_object::{self, CodeObject, Contents};
use crate::message::counted;
use crate::modes::Mode;
use crate::side::Side;
use crate::toolchain::compiler::Compiler;
use crate::toolchain::compiler_line::CompilerLine;
use crate::toolchain::{libraries, process, profdata};

#[derive(clap::Args)]
pub struct Arguments {
    /// A compiler to try, or a program, library or code object to look into. By default, the first
    /// compiler that is found
    file: Option<OsString>,
}

const KERNEL: &str = "__attribute__((global)) void kernel(int *x) { if (*x) *x += 2; }\n";
const FOR_DEVICE: [&str; 4] = [
    "-xhip",
    "-O2",
    "--offload-arch=gfx90a",
    "--offload-device-only",
];
const WITHOUT_ROCM: [&str; 2] = ["-nogpuinc", "-nogpulib"];

/// A file is run only if its name has one of these, or it is a command on `PATH`.
const COMPILER_NAMES: [&str; 4] = ["clang", "hipcc", "++", "gcc"];

#[derive(Default)]
struct Findings {
    problems: usize,
}

impl Findings {
    /// Prints how a check went, and returns whether it passed.
    fn check(&mut self, subject: &str, result: Result<String>) -> bool {
        self.problems += usize::from(result.is_err());
        print("PROBLEM", subject, &result);
        result.is_ok()
    }
}

/// Prints a check of something that not everyone needs.
fn advise(subject: &str, result: Result<String>) {
    print("note", subject, &result);
}

fn print(failure: &str, subject: &str, result: &Result<String>) {
    let (verdict, text) = match result {
        Ok(text) => ("ok", text.clone()),
        Err(error) => (failure, format!("{error:#}")),
    };
    let text = text.replace('\n', "\n        | ");
    // The status still tells a reader who has left.
    let _ = writeln!(io::stdout(), "{verdict:7} {subject}: {text}");
}

pub fn examine(Arguments { file }: &Arguments) -> Result<()> {
    let mut findings = Findings::default();
    findings.check("libraries", own_libraries());
    match file {
        Some(file) if !is_compiler(Path::new(file)) => {
            findings.check("GPU code", gpu_code(Path::new(file)));
        }
        _ => try_compiler(&mut findings, file.as_deref())?,
    }
    let profdata = profdata::find(profdata::Formats::default()).and_then(|path| {
        process::capture(Command::new(&path).arg("--version"))?;
        Ok(path.display().to_string())
    });
    findings.check(PROFDATA.name, profdata);
    advise("GPU", gpu());
    ensure!(
        findings.problems == 0,
        "found {}",
        counted(findings.problems, "problem")
    );
    Ok(())
}

fn own_libraries() -> Result<String> {
    libraries::find(libraries::RUNTIME)?;
    let plugin = libraries::find(libraries::PLUGIN)?;
    Ok(plugin.with_file_name("").display().to_string())
}

fn is_compiler(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_named_so = COMPILER_NAMES.iter().any(|part| name.contains(part));
    let is_command = !file.exists() && on_path(&name).is_some();
    (is_named_so || is_command) && !code_object::extract(file).is_ok_and(has_kernels)
}

fn has_kernels(contents: Contents) -> bool {
    let mut sides = contents.objects.iter().map(|object| &object.side);
    contents.has_plain_kernels || sides.any(|side| *side != Side::Host)
}

fn gpu_code(file: &Path) -> Result<String> {
    let contents = code_object::extract(file)?;
    let on_gpus = contents.objects.iter().filter(|it| it.side != Side::Host);
    let mut kinds = BTreeSet::new();
    for CodeObject {
        side,
        mapping,
        blocks,
        ..
    } in on_gpus
    {
        kinds.insert(match mapping.records.is_empty() {
            true if contents.is_from_iree && !blocks.maps.is_empty() => {
                format!("{side} has counters in IREE's dispatches")
            }
            true => format!("{side} has counters but no source mapping, which --coverage adds"),
            false => format!("{side} has counters and a source mapping"),
        });
    }
    if kinds.is_empty() {
        let cause = match (contents.has_plain_kernels, contents.has_bitcode) {
            (true, _) if contents.is_from_iree => &format!(
                "its kernels were built without the plugin; {}",
                blocks::REMEDY
            ),
            (true, _) => "its kernels were built without the plugin; build with `gpupgo cc`",
            (_, true) => "its GPU code is still bitcode; give what it is linked into",
            _ => "it holds no kernel; give the program, library or module that does",
        };
        bail!("{} has no GPU counters: {cause}", file.display());
    }
    let plain = contents
        .has_plain_kernels
        .then(|| "some kernels have none".to_owned());
    Ok(Vec::from_iter(kinds.into_iter().chain(plain)).join("; "))
}

fn usual_compiler() -> Result<OsString> {
    let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
    let built_against =
        option_env!("LLVM_CONFIG").map(|it| Path::new(it).with_file_name("clang++"));
    let installed = ["amdclang++", "hipcc", "clang++"].map(on_path).into_iter();
    let mut found = installed.chain([Some(rocm.join("llvm/bin/clang++")), built_against]);
    (env::var_os("HIPCXX").filter(|name| !name.is_empty()))
        .or_else(|| found.find_map(|path| path.filter(|path| path.is_file()).map(Into::into)))
        .context("no clang++, amdclang++ or hipcc was found; name one: `gpupgo doctor CXX`")
}

/// Each step of the plugin's needs the one before it.
fn try_compiler(findings: &mut Findings, name: Option<&OsStr>) -> Result<()> {
    let name = name.map_or_else(usual_compiler, |name| Ok(name.to_owned()));
    let compiler = match name.and_then(|name| Compiler::ask(&[name])) {
        Ok(compiler) => compiler,
        Err(error) => {
            findings.check("compiler", Err(error));
            return Ok(());
        }
    };
    let identity = format!("{} has LLVM {}", compiler.name.display(), compiler.version);
    findings.check("compiler", Ok(identity));
    let passes = compiler.passes().map(|path| path.display().to_string());
    if !findings.check("passes", passes) {
        return Ok(());
    }
    let trial = Trial {
        compiler,
        directory: tempfile::tempdir()?,
    };
    let _ = findings.check("a plain kernel", trial.plain_kernel())
        && findings.check("--coverage", trial.counted_kernel(&Mode::COVERAGE))
        && findings.check("--generate", trial.counted_kernel(&Mode::GENERATE))
        && findings.check("linking", trial.program());
    advise("HIP", trial.hip_headers());
    advise("back end", workarounds(&trial.compiler));
    Ok(())
}

fn workarounds(compiler: &Compiler) -> Result<String> {
    let faults = "LLVM's known faults (docs/reference/compilers.md)";
    ensure!(
        compiler.links_with_plugin(),
        "no ld.lld beside the compiler can load the plugin, so with -fgpu-rdc, LTO or the new driver \
         nothing works around {faults}; compare results with a plain build"
    );
    Ok(format!("the plugin works around {faults}"))
}

struct Trial {
    compiler: Compiler,
    directory: tempfile::TempDir,
}

impl Trial {
    fn compile(&self, source: &str, flags: &[&str], ours: &[OsString]) -> Result<PathBuf> {
        let [input, output] = ["tiny.cpp", "tiny"].map(|name| self.directory.path().join(name));
        fs_err::write(&input, source)?;
        let mut command = Command::new(&self.compiler.name);
        process::capture(
            command
                .args(flags)
                .arg(input)
                .args(ours)
                .arg("-o")
                .arg(&output),
        )?;
        Ok(output)
    }

    fn flags(&self, mode: &Mode) -> Result<Vec<OsString>> {
        mode.driver_flags(&CompilerLine::default(), Some(&self.compiler))
    }

    fn plain_kernel(&self) -> Result<String> {
        self.compile(KERNEL, &[&FOR_DEVICE[..], &WITHOUT_ROCM].concat(), &[])
            .context(
                "even without gpupgo it does not compile; it needs the AMDGPU target and lld",
            )?;
        Ok("compiles for gfx90a".into())
    }

    fn counted_kernel(&self, mode: &Mode) -> Result<String> {
        let flags = [&FOR_DEVICE[..], &WITHOUT_ROCM].concat();
        let object = (self.compile(KERNEL, &flags, &self.flags(mode)?))
            .context("the kernel does not compile with the plugin")?;
        gpu_code(&object).ok().context(
            "the kernel has no counters: this compiler, or a wrapper, ignores the flags",
        )?;
        Ok("the kernel has counters".into())
    }

    fn program(&self) -> Result<String> {
        let mode = Mode::COVERAGE;
        let flags = [self.flags(&mode)?, mode.linker_flags(None)?].concat();
        self.compile("int main() {}\n", &["-xc++"], &flags)
            .with_context(|| {
                format!(
                    "a program does not link. If libclang_rt.profile is missing, install \
                     libclang-rt-{}-dev or compiler-rt",
                    self.compiler.version.major
                )
            })?;
        Ok("a program links with LLVM's runtime and ours".into())
    }

    fn hip_headers(&self) -> Result<String> {
        let source = format!("#include <hip/hip_runtime.h>\n{KERNEL}");
        self.compile(&source, &FOR_DEVICE, &[]).ok().context(
            "it cannot use HIP's headers or device libraries; set ROCM_PATH, or pass --rocm-path",
        )?;
        Ok("it finds HIP's headers and device libraries".into())
    }
}

/// Looks for the drivers' files, and opens neither.
fn gpu() -> Result<String> {
    [("/dev/kfd", "AMD"), ("/dev/nvidiactl", "NVIDIA")]
        .into_iter()
        .find(|(device, _)| Path::new(device).exists())
        .map(|(device, maker)| format!("{maker}'s driver is there, as {device}"))
        .context("none was found; `gpupgo run --sim ARCH` simulates one")
}
