//! LLVM's disassembler, opened privately: the process may need another LLVM, such as the one behind HIP's comgr.

use std::env;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::namespace::PrivateLibrary;
use crate::model::Model;
use crate::wave::WaveSize;

/// In bytes.
pub const LONGEST_INSTRUCTION: usize = 16;

/// The text of instructions changes between versions, so only the one that the tests cover is accepted.
const LLVM_MAJOR: u32 = 22;
const SONAMES: [&str; 2] = ["libLLVM.so.22.1", "libLLVM-22.so"];
const OVERRIDE: &str = "GPUPGO_SIM_LIBLLVM";

type Context = *mut c_void;
type Text = *const c_char;
type Create =
    unsafe extern "C" fn(Text, Text, Text, *mut c_void, c_int, *mut c_void, *mut c_void) -> Context;
type Disassemble = unsafe extern "C" fn(Context, *const u8, u64, u64, *mut c_char, usize) -> usize;
type Dispose = unsafe extern "C" fn(Context);
type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32);

struct Llvm {
    library: PrivateLibrary,
    create: Create,
    disassemble: Disassemble,
    dispose: Dispose,
}

impl Llvm {
    fn get() -> Result<&'static Self, String> {
        static LLVM: OnceLock<Result<Llvm, String>> = OnceLock::new();
        LLVM.get_or_init(Self::find).as_ref().map_err(String::clone)
    }

    fn find() -> Result<Self, String> {
        let candidates: Vec<OsString> = match env::var_os(OVERRIDE) {
            Some(path) => vec![path],
            None => option_env!("GPUPGO_BUILD_LIBLLVM")
                .into_iter()
                .chain(SONAMES)
                .map(Into::into)
                .collect(),
        };
        let mut failures = Vec::new();
        for path in candidates {
            match Self::open(&path) {
                Ok(llvm) => return Ok(llvm),
                Err(error) => failures.push(error.to_string()),
            }
        }
        Err(format!(
            "{}; set {OVERRIDE} to the path of libLLVM {LLVM_MAJOR}",
            failures.join("; ")
        ))
    }

    fn open(path: &OsString) -> Result<Self, Box<dyn std::error::Error>> {
        let library = PrivateLibrary::open(path)?;
        // SAFETY: the file is a libLLVM, whose C functions have these types. It is never unloaded.
        unsafe {
            let [mut major, mut minor, mut patch] = [0; 3];
            library.get::<GetVersion>("LLVMGetVersion")?(&mut major, &mut minor, &mut patch);
            if major != LLVM_MAJOR {
                return Err(format!("{} is LLVM {major}", path.display()).into());
            }
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                library.get::<unsafe extern "C" fn()>(&format!("LLVMInitializeAMDGPU{part}"))?();
            }
            Ok(Self {
                create: library.get("LLVMCreateDisasmCPUFeatures")?,
                disassemble: library.get("LLVMDisasmInstruction")?,
                dispose: library.get("LLVMDisasmDispose")?,
                library,
            })
        }
    }
}

/// One instruction as LLVM prints it.
pub struct Disassembly {
    pub text: String,
    pub len: usize,
    /// The first dword. Some fields are simpler to take from it than from their symbolic text.
    pub word: u32,
}

struct OwnedContext(Context);

// SAFETY: a disassembler's context is tied to no thread.
unsafe impl Send for OwnedContext {}

pub struct Disassembler {
    llvm: &'static Llvm,
    model: &'static Model,
    /// One for each wave size, made on first use.
    contexts: Mutex<[OwnedContext; 2]>,
}

impl Disassembler {
    pub fn new(model: &'static Model) -> Result<Self, String> {
        Ok(Self {
            llvm: Llvm::get()?,
            model,
            contexts: Mutex::new([const { OwnedContext(ptr::null_mut()) }; 2]),
        })
    }

    /// The instruction at the start of `bytes`, if there is one.
    pub fn disassemble(&self, bytes: &[u8], wave_size: WaveSize) -> Option<Disassembly> {
        const SOURCES_FROM_LAST: [u32; 3] = [50, 41, 32];
        let mut bytes = bytes.to_vec();
        for field in SOURCES_FROM_LAST {
            if let Some(found) = self.exactly(&bytes, wave_size) {
                return Some(found);
            }
            bytes = self.without_unused_source(&bytes, field)?;
        }
        self.exactly(&bytes, wave_size)
    }

    /// Later LLVMs put the constant 0 where a VOP3 or VOP3P instruction has no source. Hardware
    /// ignores that field, but LLVM 22 wants zero bits there for some instructions.
    fn without_unused_source(&self, bytes: &[u8], field: u32) -> Option<Vec<u8>> {
        const ENCODINGS: [u64; 2] = [0b11_0101, 0b11_0011];
        const CONSTANT_ZERO: u64 = 0x80;
        let (first, rest) = bytes.split_first_chunk()?;
        let bits = u64::from_le_bytes(*first);
        let has_field = self.model.padded_sources && ENCODINGS.contains(&(bits >> 26 & 0x3f));
        let cleared = (bits ^ CONSTANT_ZERO << field).to_le_bytes();
        (has_field && bits >> field & 0x1ff == CONSTANT_ZERO).then(|| [&cleared, rest].concat())
    }

    fn exactly(&self, bytes: &[u8], wave_size: WaveSize) -> Option<Disassembly> {
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        self.llvm.library.adopt_thread();
        let mut contexts = self.contexts.lock().unwrap_or_else(PoisonError::into_inner);
        let context = &mut contexts[wave_size as usize].0;
        if context.is_null() {
            *context = self.create(wave_size)?;
        }
        let mut text = [0u8; 512];
        // SAFETY: the lock makes the context ours, and both buffers are as long as we say.
        let len = unsafe {
            (self.llvm.disassemble)(
                *context,
                bytes.as_ptr(),
                bytes.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (len != 0).then(|| Disassembly {
            text: text.trim().to_owned(),
            len,
            word,
        })
    }

    fn create(&self, wave_size: WaveSize) -> Option<Context> {
        let mut features = format!("+wavefrontsize{}", wave_size.lanes());
        if self.model.true16 {
            // Without it, LLVM 22 decodes no upper halves for gfx12.
            features += ",+real-true16";
        }
        let processor = CString::new(self.model.name).ok()?;
        let features = CString::new(features).ok()?;
        let (triple, none) = (c"amdgcn-amd-amdhsa", ptr::null_mut());
        // SAFETY: the strings end in NUL, and the callbacks may be null.
        let context = unsafe {
            (self.llvm.create)(
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                none,
                0,
                none,
                none,
            )
        };
        (!context.is_null()).then_some(context)
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        let contexts = self
            .contexts
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        for context in contexts.iter().filter(|context| !context.0.is_null()) {
            // SAFETY: the context came from this LLVM, and is not used again.
            unsafe { (self.llvm.dispose)(context.0) };
        }
    }
}
