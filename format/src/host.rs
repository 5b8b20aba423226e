//! The one call that instrumented host code makes to the runtime.
//!
//! It is `int __gpupgo_host_event(uint32_t event, const char *text)`, referred to weakly, so a
//! program links and runs without the runtime. It returns 0 on success. Stored binaries hold
//! these numbers, so they never change, and a runtime ignores one that it does not know.

/// The function's symbol.
pub const SYMBOL: &str = "__gpupgo_host_event";

/// What happened on the host. `text` is null unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Event {
    /// A module with GPU code was constructed. `text` is the profile path from its command line,
    /// if it had one, and lives only as long as the module.
    Register = 1,
    /// That module's kernels are about to be unregistered, by `exit` or `dlclose`.
    Unregister = 2,
    /// The program calls `__llvm_profile_write_file`.
    WriteFile = 3,
    /// The program calls `__llvm_profile_dump`.
    Dump = 4,
    /// The program calls `__llvm_profile_reset_counters`.
    ResetCounters = 5,
    /// The program calls `__llvm_profile_set_filename`. `text` is its argument.
    SetFilename = 6,
    /// The module that has just sent [`Event::Register`] gives its GPU code to cudart.
    RegisterCuda = 7,
    /// A module with host counters is about to be constructed. From here on, `text` is the address
    /// of the [`BINARY`] of the program or library that holds the module.
    BinaryStarts = 8,
    /// That binary's destructors have run.
    BinaryEnds = 9,
    /// It calls `__llvm_profile_write_file`, which is left out if the answer is [`WRITTEN`].
    BinaryWrites = 10,
    /// It has called `__llvm_profile_reset_counters`.
    BinaryWasReset = 11,
    /// It has called `__llvm_profile_set_filename`.
    BinaryWasRenamed = 12,
    /// It has called `__llvm_profile_set_file_object`.
    BinaryHasOwnFile = 13,
}

impl Event {
    pub fn from_number(number: u32) -> Option<Self> {
        use Event::*;
        let events = [
            Register,
            Unregister,
            WriteFile,
            Dump,
            ResetCounters,
            SetFilename,
            RegisterCuda,
            BinaryStarts,
            BinaryEnds,
            BinaryWrites,
            BinaryWasReset,
            BinaryWasRenamed,
            BinaryHasOwnFile,
        ];
        events.into_iter().find(|&event| event as u32 == number)
    }
}

/// The runtime has written the binary's profile.
pub const WRITTEN: i32 = 1;

/// A hidden array of pointers, one for each program or library, that leads to its copy of LLVM's
/// profile runtime. It holds a null pointer for the runtime's use, then the addresses of
/// [`BINARY_VARIABLES`] and [`BINARY_FUNCTIONS`], each null if the binary lacks it.
pub const BINARY: &str = "__gpupgo_binary";

/// Marks a binary that defines `__llvm_profile_runtime`, to start and write its profile by itself.
pub const MANUAL: &str = "__gpupgo_manual_profile";

/// The path in `-fprofile-generate=DIR` or `-fprofile-instr-generate=FILE`.
pub const PATH_VARIABLE: &str = "__llvm_profile_filename";

pub const BINARY_VARIABLES: [&str; 3] = ["__dso_handle", MANUAL, PATH_VARIABLE];

pub const BINARY_FUNCTIONS: [&str; 17] = [
    "__llvm_profile_begin_counters",
    "__llvm_profile_end_counters",
    "__llvm_profile_begin_bitmap",
    "__llvm_profile_end_bitmap",
    "__llvm_profile_begin_vnodes",
    "__llvm_profile_end_vnodes",
    "__llvm_profile_get_version",
    "__llvm_profile_get_filename",
    "__llvm_profile_set_filename",
    "__llvm_profile_reset_counters",
    "__llvm_profile_register_write_file_atexit",
    "__llvm_profile_is_continuous_mode_enabled",
    "__llvm_profile_check_compatibility",
    "lprofProfileDumped",
    "lprofGetLoadModuleSignature",
    "lprofGetVPDataReader",
    "lprofWriteData",
];

/// `gpupgo run` sets this to its process ID, to have the runtime say why nothing was measured.
pub const RUN_VARIABLE: &str = "GPUPGO_RUN_PID";

/// `gpupgo run` sets this to the flags that hiprtc's compiles get, with a newline between each two.
pub const HIPRTC_VARIABLE: &str = "GPUPGO_HIPRTC_FLAGS";

/// comgr caches its compiles unless this is `0`. `gpupgo run` sets it, so that the runtime can change it.
pub const COMGR_CACHE_VARIABLE: &str = "AMD_COMGR_CACHE";

/// The option with which a shared AddressSanitizer accepts a preloaded library.
pub const ASAN_OPTION: &str = "verify_asan_link_order=0";
