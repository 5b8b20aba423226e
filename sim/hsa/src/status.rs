//! HSA's status codes.

use std::ffi::CStr;
use std::num::NonZeroU32;

/// Any status but success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Error(NonZeroU32);

/// `hsa_status_t`. Rust guarantees that this has the ABI of a `u32`, in which zero is `Ok`.
pub type Status = Result<(), Error>;

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Error {
            $(pub const $name: Self = Self(NonZeroU32::new($code).unwrap());)*
        }

        /// What `hsa_status_string` says.
        pub fn describe(status: Status) -> Option<&'static CStr> {
            match status {
                Ok(()) => Some(c"success"),
                $(Err(Error::$name) => Some($text),)*
                Err(_) => None,
            }
        }
    };
}

errors! {
    BREAK = 0x1, c"a callback ended the iteration";
    APERTURE_VIOLATION = 41, c"access outside a memory aperture";
    ILLEGAL_INSTRUCTION = 42, c"illegal instruction";
    INVALID_POOL = 40, c"invalid memory pool";
    GENERIC = 0x1000, c"failed, or not simulated";
    INVALID_ARGUMENT = 0x1001, c"invalid argument";
    INVALID_QUEUE_CREATION = 0x1002, c"no such queue can be created";
    INVALID_ALLOCATION = 0x1003, c"invalid allocation";
    INVALID_AGENT = 0x1004, c"invalid agent";
    INVALID_SIGNAL = 0x1006, c"invalid signal";
    INVALID_QUEUE = 0x1007, c"invalid queue";
    OUT_OF_RESOURCES = 0x1008, c"out of resources";
    INVALID_PACKET_FORMAT = 0x1009, c"malformed packet";
    NOT_INITIALIZED = 0x100b, c"HSA is not initialised";
    INCOMPATIBLE_ARGUMENTS = 0x100d, c"incompatible arguments";
    INVALID_ISA = 0x100f, c"invalid instruction set";
    INVALID_CODE_OBJECT = 0x1010, c"invalid code object";
    INVALID_EXECUTABLE = 0x1011, c"invalid executable";
    FROZEN_EXECUTABLE = 0x1012, c"the executable is frozen";
    INVALID_SYMBOL_NAME = 0x1013, c"no symbol has that name";
    VARIABLE_ALREADY_DEFINED = 0x1014, c"the variable is already defined";
    VARIABLE_UNDEFINED = 0x1015, c"a variable is undefined";
    EXCEPTION = 0x1016, c"a kernel raised an exception";
    INVALID_ISA_NAME = 0x1017, c"no instruction set has that name";
    INVALID_SYMBOL = 0x1019, c"invalid symbol";
    INVALID_FILE = 0x1020, c"invalid file";
    INVALID_READER = 0x1021, c"invalid code object reader";
    INVALID_WAVEFRONT = 0x1023, c"invalid wavefront";
}
