//! Finds IREE's own LLVM functions. Later releases export none, but keep their symbol table.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use memmap2::Mmap;
use object::elf::PT_GNU_RELRO;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol};

use crate::error::Error;

macro_rules! symbols {
    ($($name:ident = $($part:expr),+;)*) => {
        /// Each is spelt with its parameters, so a function that takes others is not found.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Symbol { $($name),* }

        const NAMES: &[(Symbol, &str)] = &[$((Symbol::$name, concat!($($part),+))),*];
    };
}

macro_rules! pass_manager {
    () => {
        "RNS_11PassManagerINS_6ModuleENS_15AnalysisManagerIS2_JEEEJEEE"
    };
}

macro_rules! invalidate_all {
    () => {
        "N4llvm6detail9PassModelINS_6ModuleENS_25InvalidateAllAnalysesPassENS_15AnalysisManagerIS2_JEEEJEE"
    };
}

symbols! {
    Anchor = "ireeCompilerGlobalInitialize";
    TargetVtable = "_ZTVN4llvm16GCNTargetMachineE";
    TargetCallbacks = "_ZN4llvm19AMDGPUTargetMachine28registerPassBuilderCallbacksERNS_11PassBuilderE";
    ProcessorName = "_ZNK4llvm19AMDGPUTargetMachine10getGPUNameERKNS_8FunctionE";
    Features = "_ZNK4llvm19AMDGPUTargetMachine16getFeatureStringERKNS_8FunctionE";
    InvokeLast = "_ZN4llvm11PassBuilder30invokeOptimizerLastEPCallbacksE", pass_manager!(),
        "NS_17OptimizationLevelENS_18ThinOrFullLTOPhaseE";
    ParsePipeline = "_ZN4llvm11PassBuilder17parsePassPipelineE", pass_manager!(), "NS_9StringRefE";
    PassVtable = "_ZTV", invalidate_all!(), "E";
    PassRun = "_Z", invalidate_all!(), "3runERS2_RS5_";
    PassRunImpl = "_Z", invalidate_all!(), "7runImplERNS0_11PassConceptIS2_S5_JEEERS2_RS5_";
    NewStream = "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE";
    DropStream = "_ZN4llvm14raw_fd_ostreamD1Ev";
    Print = "_ZNK4llvm6Module5printERNS_11raw_ostreamEPNS_24AssemblyAnnotationWriterEbb";
    GetFunction = "_ZNK4llvm6Module11getFunctionENS_9StringRefE";
    NewBuffer = "_ZN4llvm12MemoryBuffer12getMemBufferENS_9StringRefES1_b";
    Parse = "LLVMParseIRInContext";
    Verify = "_ZN4llvm12verifyModuleERKNS_6ModuleEPNS_11raw_ostreamEPb";
    Link = "_ZN4llvm6Linker11linkModulesERNS_6ModuleESt10unique_ptrIS1_St14default_deleteIS1_EEj",
        "St8functionIFvS2_RKNS_9StringSetINS_15MallocAllocatorEEEEE";
    NewProfileUse = "_ZN4llvm21PGOInstrumentationUseC1ENSt7__cxx1112basic_stringIcSt11char_traitsIcE",
        "SaIcEEES6_bNS_18IntrusiveRefCntPtrINS_3vfs10FileSystemEEE";
    RunProfileUse = "_ZN4llvm21PGOInstrumentationUse3runERNS_6ModuleERNS_15AnalysisManagerIS1_JEEE";
    RemoveOutputs = "_ZN4llvm3sys20RunInterruptHandlersEv";
}

pub struct Library {
    file: Mmap,
    symbols: HashMap<Symbol, Range<usize>>,
    /// What the dynamic loader made read-only after relocating it.
    pub relocated: Range<usize>,
}

/// The file that holds an address, and where it was loaded.
pub fn file_at(address: *const c_void) -> Option<(PathBuf, usize)> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr fills `info` when it succeeds, with a name that lives as long as the library.
    let (name, base) = unsafe {
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        let info = info.assume_init();
        (CStr::from_ptr(info.dli_fname), info.dli_fbase)
    };
    Some((OsStr::from_bytes(name.to_bytes()).into(), base as usize))
}

impl Library {
    /// Reads the symbols of the library that exports [`Symbol::Anchor`] at this address.
    pub fn around(anchor: *const c_void) -> Result<Self, Error> {
        let (path, base) = file_at(anchor).ok_or_else(|| Error::Iree("it is in no file".into()))?;
        // SAFETY: the file is already mapped as code, so nothing may change it.
        let file = File::open(&path).and_then(|file| unsafe { Mmap::map(&file) });
        let file = file.map_err(Error::io(format!("cannot read {}", path.display())))?;
        let elf = ElfFile64::<Endianness>::parse(&*file)
            .map_err(|error| Error::Iree(format!("{}: {error}", path.display())))?;
        let loaded = |start: u64, size: u64| base + start as usize..base + (start + size) as usize;

        let mut symbols = HashMap::new();
        for symbol in (elf.symbols().chain(elf.dynamic_symbols())).filter(|s| !s.is_undefined()) {
            let name = symbol.name_bytes().unwrap_or_default();
            if let Some(&(key, _)) = NAMES.iter().find(|(_, known)| known.as_bytes() == name) {
                symbols.insert(key, loaded(symbol.address(), symbol.size()));
            }
        }
        if symbols.get(&Symbol::Anchor).map(|found| found.start) != Some(anchor as usize) {
            let path = path.display();
            return Err(Error::Iree(format!(
                "{path} is not the file that is running"
            )));
        }
        let endian = elf.endian();
        let mut segments = elf.elf_program_headers().iter();
        let relocated = (segments.find(|segment| segment.p_type(endian) == PT_GNU_RELRO))
            .map_or(0..0, |segment| {
                loaded(segment.p_vaddr(endian), segment.p_memsz(endian))
            });
        Ok(Self {
            file,
            symbols,
            relocated,
        })
    }

    pub fn find(&self, symbol: Symbol) -> Result<Range<usize>, Error> {
        self.symbols.get(&symbol).cloned().ok_or_else(|| {
            let name = NAMES
                .iter()
                .find(|(key, _)| *key == symbol)
                .map_or("", |(_, name)| name);
            Error::Iree(format!("its symbol table lacks {name}"))
        })
    }

    /// # Safety
    ///
    /// `F` must be the `extern "C"` type that has the same calling sequence as the function.
    pub unsafe fn function<F: Copy>(&self, symbol: Symbol) -> Result<F, Error> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        let address = self.find(symbol)?.start;
        // SAFETY: `F` is a pointer to this function.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// As `--version` prints it.
    pub fn llvm_version(&self) -> Option<String> {
        const LABEL: &[u8] = b"LLVM version ";
        memchr::memmem::find_iter(&self.file, LABEL).find_map(|start| {
            let rest = &self.file[start + LABEL.len()..];
            let version = rest.split(|byte| !byte.is_ascii_graphic()).next()?;
            (version.first()?.is_ascii_digit()).then(|| String::from_utf8_lossy(version).into())
        })
    }
}
