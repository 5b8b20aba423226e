//! Makes the plugin loadable by the compiler inside comgr, or says why it is not.

use std::ffi::{CStr, CString};

use crate::os::objects::{self, Library};

const IN_EVERY_LLVM: &CStr = c"LLVMGetVersion";

/// More than any LLVM's `PassPluginLibraryInfo`, which starts with the version of its API.
type PluginInfo = [u64; 32];

/// Loads the plugin that `flags` name. That builds its passes for comgr's LLVM, if there are none.
pub fn load(comgr: &Library, flags: &[CString]) -> Result<(), String> {
    let named =
        |flag: &CString| CString::new(flag.as_bytes().strip_prefix(b"-fpass-plugin=")?).ok();
    let path = flags.iter().find_map(named);
    let path = path.ok_or("libgpupgo.so is not installed with the command")?;
    let own = (comgr.address(IN_EVERY_LLVM))
        .ok_or("this comgr hides its LLVM, so its compiler can load no plugin")?;
    // A plugin finds LLVM among the global symbols, and HIP opens comgr privately.
    match objects::first_definition(IN_EVERY_LLVM) {
        Some(first) if first == own => {}
        Some(_) => return Err("the process has another LLVM, which hides comgr's".into()),
        None => objects::make_global(own),
    }
    let plugin = Library::open(&path).ok_or_else(|| format!("{path:?} does not load"))?;
    let mut info: PluginInfo = [0; _];
    // SAFETY: on x86-64 that is how the entry point returns its structure.
    unsafe {
        if let Some(entry) =
            plugin.function::<unsafe extern "C" fn(&mut PluginInfo)>(c"llvmGetPassPluginInfo")
        {
            entry(&mut info);
        }
    }
    // The plugin has then printed the cause.
    match info[0] as u32 {
        0 => Err("the plugin cannot serve comgr's LLVM".into()),
        _ => Ok(()),
    }
}
