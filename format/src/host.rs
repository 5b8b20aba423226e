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
}

/// `gpupgo run` sets this to its process ID, to have the runtime say why nothing was measured.
pub const RUN_VARIABLE: &str = "GPUPGO_RUN_PID";
