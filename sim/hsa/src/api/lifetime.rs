//! `hsa_init` and `hsa_shut_down`, which count references to the one system.

use std::process;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::link_map;
use super::tools::Tools;
use crate::config::Config;
use crate::lock::{CallbackLock, Mutex};
use crate::os;
use crate::status::{Error, Status};
use crate::system::System;

// Statics are never dropped, so exit handlers and destructors can still call us.
static SYSTEM: Mutex<Option<Arc<System>>> = Mutex::new(None);
static SESSION: CallbackLock<Option<Session>> = CallbackLock::new("hsa_init's lock", None);

/// ROCr counts the first reference before it has built anything, and that count is all that its
/// functions check.
static IS_STARTING: AtomicBool = AtomicBool::new(false);

struct Session {
    references: u64,
    tools: Tools,
}

pub fn system() -> Result<Arc<System>, Error> {
    SYSTEM.lock().clone().ok_or(Error::NOT_INITIALIZED)
}

/// For a function that ROCr can answer with nothing built.
pub fn require_reference() -> Status {
    if IS_STARTING.load(SeqCst) {
        Ok(())
    } else {
        system().map(drop)
    }
}

/// For a function that follows ROCr's pointer to its loader.
pub fn system_with_loader() -> Result<Arc<System>, Error> {
    let is_starting = IS_STARTING.load(SeqCst);
    system().inspect_err(|_| {
        if is_starting {
            os::abort("the loader was called while another thread's hsa_init had yet to make it");
        }
    })
}

pub extern "C" fn init() -> Status {
    SESSION.with(|session| session.get_or_insert_with(start).references += 1);
    Ok(())
}

fn start() -> Session {
    IS_STARTING.store(true, SeqCst);
    let system = Config::from_environment().and_then(|config| {
        config.check_hip(link_map::hip_release())?;
        System::new(config)
    });
    let system = system.unwrap_or_else(|error| os::refuse_to_start(error));
    *SYSTEM.lock() = Some(Arc::new(system));
    IS_STARTING.store(false, SeqCst);
    catch_up_at_exit();
    Session {
        references: 0,
        tools: Tools::load(),
    }
}

/// HIP 7.2 frees its devices at exit without waiting for its last signal handler, which then corrupts the heap. Here that
/// thread competes with the interpreter's for the host's cores, and so is often late.
fn catch_up_at_exit() {
    static PROCESS: OnceLock<u32> = OnceLock::new();
    extern "C" fn catch_up() {
        // The child of a fork has no such thread, and may have inherited a held lock.
        if PROCESS.get() == Some(&process::id())
            && let Ok(system) = system()
        {
            system.handlers.catch_up(Duration::from_secs(1));
        }
    }
    if PROCESS.set(process::id()).is_ok() {
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(catch_up) };
    }
}

pub extern "C" fn shut_down() -> Status {
    SESSION.with(|session| {
        session.as_mut().ok_or(Error::NOT_INITIALIZED)?.references -= 1;
        if let Some(last) = session.take_if(|session| session.references == 0) {
            last.tools.unload();
            system()?.stop();
            *SYSTEM.lock() = None;
        }
        Ok(())
    })
}
