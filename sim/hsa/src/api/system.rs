//! Questions about the whole system and its extensions.

use std::ffi::c_char;
use std::sync::Arc;

use super::arguments::{Out, UserData, Value, require, required};
use super::lifetime::{require_reference, system};
use super::loader_extension;
use crate::agent::{self, AgentId, LOADER_EXTENSION};
use crate::attribute::{UNKNOWN, value};
use crate::os;
use crate::status::{self, Error, Status};

pub extern "C" fn status_string(status: Status, out: Out<*const c_char>) -> Status {
    out.set(required(status::describe(status))?.as_ptr())
}

pub extern "C" fn get_info(attribute: u32, out: Value) -> Status {
    system()?;
    out.set(match attribute {
        0 => value(1u16),                              // VERSION_MAJOR
        1 => value(14u16),                             // VERSION_MINOR
        2 => value(os::now()),                         // TIMESTAMP
        3 => value(1_000_000_000u64),                  // TIMESTAMP_FREQUENCY
        4 => value(u64::MAX),                          // SIGNAL_MAX_WAIT
        5 => value(0u32),                              // ENDIANNESS: little
        6 => value(1u32),                              // MACHINE_MODEL: large
        7 => agent::extensions(),                      // EXTENSIONS
        0x200 => value(c"gpupgo-sim".as_ptr() as u64), // BUILD_VERSION
        0x201 => value(true),                          // SVM_SUPPORTED
        0x202..=0x206 => value(false), // SVM_ACCESSIBLE_BY_DEFAULT, MWAITX, DMABUF, VIRTUAL_MEM_API, XNACK
        0x207 => value(1u16),          // EXT_VERSION_MAJOR
        0x208 => value(6u16),          // EXT_VERSION_MINOR
        _ => UNKNOWN,
    })
}

pub extern "C" fn extension_supported(id: u16, major: u16, minor: u16, out: Out<bool>) -> Status {
    system()?;
    out.set(id == LOADER_EXTENSION && major == 1 && minor <= loader_extension::MINOR_VERSION)
}

pub extern "C" fn major_extension_supported(
    id: u16,
    major: u16,
    minor: Out<u16>,
    out: Out<bool>,
) -> Status {
    minor.set(loader_extension::MINOR_VERSION)?;
    extension_supported(id, major, 0, out)
}

pub extern "C" fn agent_extension_supported(
    id: u16,
    agent: AgentId,
    major: u16,
    minor: u16,
    out: Out<bool>,
) -> Status {
    system()?.agent(agent)?;
    extension_supported(id, major, minor, out)
}

pub extern "C" fn agent_major_extension_supported(
    id: u16,
    agent: AgentId,
    major: u16,
    minor: Out<u16>,
    out: Out<bool>,
) -> Status {
    system()?.agent(agent)?;
    major_extension_supported(id, major, minor, out)
}

pub extern "C" fn get_extension_table(id: u16, major: u16, minor: u16, out: Value) -> Status {
    let functions = required([3, 5, 6, 7].get(usize::from(minor)))?;
    get_major_extension_table(id, major, functions * size_of::<usize>(), out)
}

pub extern "C" fn get_major_extension_table(
    id: u16,
    major: u16,
    size: usize,
    out: Value,
) -> Status {
    require_reference()?;
    require(size != 0)?;
    if id != LOADER_EXTENSION || major != 1 {
        return Err(Error::GENERIC);
    }
    let mut table = value(loader_extension::table())?;
    table.truncate(size);
    out.set(Ok(table))
}

/// `hsa_amd_event_t` for a memory fault.
#[repr(C)]
pub struct FaultEvent {
    kind: u32,
    agent: AgentId,
    address: u64,
    reasons: u32,
}

pub extern "C" fn register_event_handler(
    handler: Option<extern "C" fn(&FaultEvent, UserData) -> Status>,
    data: UserData,
) -> Status {
    const PAGE_NOT_PRESENT: u32 = 1;
    let handler = required(handler)?;
    system()?
        .fault_handlers
        .lock()
        .push(Arc::new(move |agent, address| {
            handler(
                &FaultEvent {
                    kind: 0,
                    agent,
                    address,
                    reasons: PAGE_NOT_PRESENT,
                },
                data,
            )
            .is_ok()
        }));
    Ok(())
}

pub extern "C" fn convert_tick(agent: AgentId, tick: u64, out: Out<u64>) -> Status {
    system()?.gpu(agent)?;
    out.set(tick)
}

/// For settings that change nothing here, such as priorities, or timestamps that are always on.
pub extern "C" fn no_effect() -> Status {
    system().map(drop)
}

/// For every function that the simulator lacks.
pub extern "C" fn unsupported() -> Status {
    system().and(Err(Error::GENERIC))
}
