//! Compiles and links HIP programs with real clang.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{Invocation, text};
use crate::run::Run;
use crate::scratch::{file_name, files_under, recreate_dir};
use crate::tools;

/// Who places the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `-fprofile-generate`: LLVM, in the IR.
    Generate,
    /// `-fprofile-instr-generate`: the front end.
    FrontEnd,
    /// The front end, with `-fcoverage-mapping`.
    Coverage,
}

impl Mode {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Generate => &["-fprofile-generate"],
            Self::FrontEnd => &["-fprofile-instr-generate"],
            Self::Coverage => &["-fprofile-instr-generate", "-fcoverage-mapping"],
        }
    }
}

/// Who lowers the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instrumentation {
    Plain,
    /// Stock clang, with atomic updates. `stock_counters.h` writes the device's profile.
    Stock(Mode),
    /// The plugin.
    Ours(Mode),
}

/// A recipe. It starts as a plain -O2 build for gfx1100, without the runtime.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    sources: Vec<PathBuf>,
    instrumentation: Instrumentation,
    level: String,
    arches: Vec<String>,
    flags: Vec<String>,
    link_args: Vec<String>,
    options: Option<String>,
    /// The mode of `gpupgo cc`, if that launches the compiler.
    cc_mode: Vec<String>,
    is_quiet: bool,
}

impl Build {
    /// Sources are relative to `tests/programs`, or absolute. All are compiled as HIP.
    pub fn new(sources: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        Self {
            sources: sources.into_iter().map(tools::program).collect(),
            instrumentation: Instrumentation::Plain,
            level: "2".to_owned(),
            arches: vec!["gfx1100".to_owned()],
            flags: Vec::new(),
            link_args: Vec::new(),
            options: None,
            cc_mode: Vec::new(),
            is_quiet: false,
        }
    }

    pub fn instrumentation(mut self, instrumentation: Instrumentation) -> Self {
        self.instrumentation = instrumentation;
        self
    }

    pub fn plain(self) -> Self {
        self.instrumentation(Instrumentation::Plain)
    }

    pub fn stock(self, mode: Mode) -> Self {
        self.instrumentation(Instrumentation::Stock(mode))
    }

    pub fn ours(self, mode: Mode) -> Self {
        self.instrumentation(Instrumentation::Ours(mode))
    }

    /// What follows `-O`: 0 to 3, `'s'` or `'z'`.
    pub fn opt(mut self, level: impl ToString) -> Self {
        self.level = level.to_string();
        self
    }

    pub fn arch(self, arch: &str) -> Self {
        self.arches(&[arch])
    }

    pub fn arches(mut self, arches: &[&str]) -> Self {
        self.arches = arches.iter().map(text).collect();
        self
    }

    pub fn rdc(self) -> Self {
        self.flag("-fgpu-rdc")
    }

    /// Makes a shared library.
    pub fn shared(self) -> Self {
        self.flag("-fPIC").link_arg("-shared")
    }

    /// Leaves out HIP's headers, for a program that includes only `gpu.h`. They take most of the
    /// time of a compile.
    pub fn bare(self) -> Self {
        self.flags(["-nogpuinc", "-DGPU_BARE"])
    }

    pub fn flag(self, flag: impl AsRef<OsStr>) -> Self {
        self.flags([flag])
    }

    /// Flags for compiling and for linking.
    pub fn flags(mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(text));
        self
    }

    /// An argument for linking. They keep their order, after the sources and before HIP's library.
    pub fn link_arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.link_args.push(text(arg));
        self
    }

    /// Links `libgpupgo_rt.so` at this point among the link arguments.
    pub fn link_runtime(self) -> Self {
        let dir = text(tools::products_dir());
        self.link_arg(format!("-L{dir}"))
            .link_arg(format!("-Wl,-rpath,{dir}"))
            .link_arg("-Wl,--push-state,--no-as-needed,-lgpupgo_rt,--pop-state")
    }

    /// Sets `GPUPGO_OPTIONS` for the compiler.
    pub fn options(mut self, options: &str) -> Self {
        self.options = Some(options.to_owned());
        self
    }

    /// Gives the GPU's code a profile, with no plugin.
    pub fn stock_use(self, profile: &Path) -> Self {
        // Clang 19 crashes on writing a call graph profile, and makes none for an assembler.
        let no_call_graph = ["-Xarch_device", "-Wp,-no-integrated-as"];
        self.flags(["-Xarch_device", &format!("-fprofile-use={}", text(profile))])
            .flags(no_call_graph.iter().filter(|_| tools::llvm_major() < 20))
            // Clang 23 places no value sites on a GPU, and then warns that they are missing.
            .flags((tools::llvm_major() >= 23).then_some("-mllvm=-disable-vp"))
    }

    /// Compiles through `gpupgo cc`, with these words for its mode.
    pub fn through_cc(mut self, mode: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.cc_mode = mode.into_iter().map(text).collect();
        self
    }

    /// Makes it a failure to print anything while building.
    pub fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// The recipe of one of its sources.
    pub fn only(&self, source: &Path) -> Self {
        let mut one = self.clone();
        one.sources = vec![source.to_owned()];
        // Under rdc a static kernel's name holds this identifier, by default a hash of all flags.
        one.flag(format!("-cuid={}", file_name(source)))
    }

    pub fn sources(&self) -> &[PathBuf] {
        &self.sources
    }

    pub fn is_rdc(&self) -> bool {
        self.flags.iter().any(|flag| flag == "-fgpu-rdc")
    }

    /// The compiler with its flags and sources, for a test that adds its own action and output.
    pub fn compiler(&self) -> Invocation {
        let clang = if self.cc_mode.is_empty() {
            Invocation::new(tools::llvm("clang++"))
        } else {
            let cc = Invocation::new(tools::product("gpupgo")).arg("cc");
            cc.args(&self.cc_mode).arg("--").arg(tools::llvm("clang++"))
        };
        let mut clang = clang
            .arg(format!("-O{}", self.level))
            .args(self.arches.iter().map(|a| format!("--offload-arch={a}")))
            .arg(format!("--rocm-path={}", text(tools::rocm())))
            .arg(format!("-I{}", text(tools::program("include"))))
            .args(self.instrumentation_flags())
            .args(&self.flags)
            .args(self.flags_for_an_old_driver());
        if let Some(options) = &self.options {
            clang = clang.env("GPUPGO_OPTIONS", options);
        }
        clang
            .args(self.sources.first().map(|_| "-xhip"))
            .args(&self.sources)
    }

    /// The one command that compiles and links.
    pub fn linker(&self, output: &Path) -> Invocation {
        let libraries = text(tools::rocm().join("lib"));
        let stock = matches!(self.instrumentation, Instrumentation::Stock(_));
        let has_files = self.link_args.iter().any(|arg| !arg.starts_with('-'));
        self.compiler()
            .args(has_files.then_some("-xnone"))
            .args(&self.link_args)
            .args(stock.then_some("-Wl,--wrap=main"))
            .arg(format!("-L{libraries}"))
            .arg(format!("-Wl,-rpath,{libraries}"))
            // Otherwise the linker reads all that HIP needs, which takes as long as the compile.
            .args(["-Wl,--allow-shlib-undefined", "-lamdhip64", "-o"])
            .arg(output)
    }

    /// Builds an executable or a shared library.
    pub fn link(&self, output: &Path) -> Program {
        self.perform(self.linker(output));
        self.program_at(output)
    }

    /// Builds as a makefile would: each source alone, then the link.
    pub fn link_from_objects(&self, output: &Path) -> Program {
        let mut objects = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            let object = output.with_added_extension(format!("{index}.o"));
            self.only(source).object(&object);
            if matches!(self.instrumentation, Instrumentation::Stock(_)) {
                rename_stock_names(&object, index);
            }
            objects.push(text(object));
        }
        let mut link = self.clone().flags(["--hip-link", "-Qunused-arguments"]);
        link.sources.clear();
        link.link_args.splice(..0, objects);
        link.link(output)
    }

    /// The program that this recipe has already left at `path`.
    pub fn program_at(&self, path: &Path) -> Program {
        Program {
            path: path.to_owned(),
            arches: self.arches.clone(),
            instrumentation: self.instrumentation,
        }
    }

    /// Compiles the one source to an object file, to be given to [`Build::link_arg`].
    pub fn object(&self, output: &Path) -> PathBuf {
        self.perform(self.compiler().args(["-c", "-o"]).arg(output));
        output.to_owned()
    }

    /// From 24 on, a link of the GPU's code alone would ask for LLVM's own profile library.
    pub fn device_compiler(&self) -> Invocation {
        let without_library = (tools::llvm_major() >= 24).then_some("-noprofilelib");
        self.compiler()
            .args(without_library)
            .arg("--offload-device-only")
    }

    /// Compiles the one source, for one processor, to an ELF code object for `hipModuleLoad`.
    pub fn code_object(&self, output: &Path) -> PathBuf {
        self.device_compiler()
            .args(["--no-gpu-bundle-output", "-o"])
            .arg(output)
            .succeed();
        output.to_owned()
    }

    fn perform(&self, step: Invocation) {
        let output = step.succeed();
        assert!(!self.is_quiet || output.stderr.is_empty(), "{output}");
    }

    /// Before 21, the driver keeps its profile flags from the GPU's front end.
    fn flags_for_an_old_driver(&self) -> Vec<String> {
        if tools::llvm_major() >= 21 {
            return Vec::new();
        }
        let ours = self.instrumentation_flags();
        let for_front_end = |flag: &String| match flag.split('=').next()? {
            "-fprofile-generate" => Some("-fprofile-instrument=llvm".to_owned()),
            "-fprofile-instr-generate" => Some("-fprofile-instrument=clang".to_owned()),
            "-fprofile-use" => Some(flag.replacen("-use", "-instrument-use-path", 1)),
            "-fcoverage-mapping" | "-fcoverage-mcdc" | "-fprofile-update" => Some(flag.clone()),
            _ => None,
        };
        let flags = ours.iter().chain(&self.flags).filter_map(for_front_end);
        flags.map(|flag| format!("-Xclang={flag}")).collect()
    }

    fn instrumentation_flags(&self) -> Vec<String> {
        let (mode, lowering) = match self.instrumentation {
            Instrumentation::Plain => return Vec::new(),
            Instrumentation::Stock(mode) => (mode, stock_flags()),
            Instrumentation::Ours(mode) => {
                let plugin = text(tools::product("libgpupgo.so"));
                (mode, vec![format!("-fpass-plugin={plugin}")])
            }
        };
        // Ours gets it too: clang 19's new driver names static kernels after the macros.
        let macros = [format!(
            "-DSTOCK_IR_MODE={}",
            u8::from(mode == Mode::Generate)
        )];
        mode.flags()
            .iter()
            .map(text)
            .chain(macros)
            .chain(lowering)
            .collect()
    }
}

fn stock_flags() -> Vec<String> {
    let mut flags = vec![
        "-fprofile-update=atomic",
        // The device has no library for value profiling.
        "-mllvm=-disable-vp",
        "-include",
        "stock_counters.h",
    ];
    // This pass splits the entry block above its allocas, which makes them dynamic. 19 then gives
    // one the address of the next callee's frame, and under 20 they outgrow the stack.
    if tools::llvm_major() < 21 {
        flags.push("-mllvm=-amdgpu-atomic-optimizer-strategy=None");
    }
    // With this pass, 19 gets some nested loops wrong (plugin/shim/faults/loop_ends.cpp).
    if tools::llvm_major() < 20 {
        flags.push("-mllvm=-disable-machine-sink");
    }
    // It would count one block in eight, and have the host register variables that do not exist.
    if tools::llvm_major() >= 23 {
        flags.push("-mllvm=-offload-pgo-sampling=0");
        let kinds = ["-fno-profile-generate", "-fno-profile-instr-generate"];
        for off in kinds.into_iter().chain(["-fno-coverage-mapping"]) {
            flags.extend(["-Xarch_host", off]);
        }
    }
    flags.iter().map(text).collect()
}

/// Stock clang exports `__llvm_prf_nm` from every GPU module, so no two link under rdc. Nothing
/// refers to the symbol, and a name of the same length can be patched in.
fn rename_stock_names(object: &Path, index: usize) {
    const NAME: &[u8] = b"__llvm_prf_nm";
    let mut bytes = fs::read(object).expect("the object was just written");
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(NAME) {
            bytes[start + NAME.len() - 1] = b"0123456789"[index];
        }
    }
    fs::write(object, bytes).expect("the object is writable");
}

/// A linked executable or shared library.
#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    pub arches: Vec<String>,
    pub instrumentation: Instrumentation,
}

impl Program {
    /// The program's targets without their features, as GPUs and profiles are named.
    pub fn processors(&self) -> Vec<&str> {
        let names = self.arches.iter().filter_map(|arch| arch.split(':').next());
        names.collect()
    }

    /// Prepares a run on one simulated GPU of the program's first processor. Plain and stock
    /// builds are oracles, so they run without `gpupgo run` and its runtime.
    pub fn run(&self) -> Run {
        let run = Run::new(&self.path).gpus(&self.processors()[..1]);
        match self.instrumentation {
            Instrumentation::Ours(_) => run,
            Instrumentation::Plain | Instrumentation::Stock(_) => run.without_launcher(),
        }
    }

    /// Extracts the code objects for `arch`: one for each source, or one in all under rdc.
    pub fn code_objects(&self, arch: &str) -> Vec<PathBuf> {
        let dir = self.path.with_added_extension(format!("{arch}.objects"));
        recreate_dir(&dir);
        // llvm-objdump leaves what it extracts beside its input.
        let link = dir.join("program");
        fs::hard_link(&self.path, &link)
            .unwrap_or_else(|error| panic!("{}: {error}", link.display()));
        let listing = Invocation::new(tools::newest_llvm("llvm-objdump"))
            .arg("--offloading")
            .arg(&link)
            .current_dir(&dir)
            .succeed();
        let mut objects = files_under(&dir);
        objects.retain(|path| file_name(path).contains(&format!("-{arch}")));
        assert!(!objects.is_empty(), "no code for {arch}\n{listing}");
        // llvm-cov warns of an object that is newer than the profile.
        let linked_at = fs::metadata(&self.path).and_then(|file| file.modified());
        let linked_at = linked_at.expect("the program has a modification time");
        for object in &objects {
            fs::File::open(object)
                .and_then(|file| file.set_modified(linked_at))
                .unwrap_or_else(|error| panic!("{}: {error}", object.display()));
        }
        objects
    }
}
