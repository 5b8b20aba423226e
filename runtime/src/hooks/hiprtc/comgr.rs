//! The part of comgr's API that reads one action, and performs a changed copy of it.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use gpupgo_format::host::COMGR_CACHE_VARIABLE;

use crate::os::objects::Library;

pub const LIBRARY: &str = "libamd_comgr";

pub type Handle = u64;
pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const ERROR: Status = 1;

/// `amd_comgr_data_kind_t`. Unlike the kinds of actions and languages, these have never changed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Source = 1,
    Header = 2,
    PrecompiledHeader = 3,
    Log = 5,
}

pub struct File {
    pub kind: Kind,
    pub name: CString,
    pub text: Vec<u8>,
}

pub type DoAction = unsafe extern "C" fn(u32, Handle, Handle, Handle) -> Status;

/// The arguments of `amd_comgr_do_action`.
#[derive(Clone, Copy)]
pub struct Action {
    pub kind: u32,
    pub info: Handle,
    pub input: Handle,
    pub result: Handle,
}

impl Action {
    /// # Safety
    /// `function` is the address of the `amd_comgr_do_action` whose handles these are.
    pub unsafe fn call(self, function: usize) -> Status {
        // SAFETY: the caller vouches for it.
        unsafe {
            let function = std::mem::transmute::<usize, DoAction>(function);
            function(self.kind, self.info, self.input, self.result)
        }
    }
}

/// Calls the function `amd_comgr_<name>`, and gives `Some` if it succeeds.
macro_rules! call {
    ($comgr:expr, $name:literal, $($argument:expr => $type:ty),*) => {{
        let name = CStr::from_bytes_with_nul(concat!("amd_comgr_", $name, "\0").as_bytes());
        // SAFETY: each use gives the types of comgr's header, handles of this comgr's, and
        // pointers to as much memory as the function is told of.
        unsafe {
            let function = name.ok().and_then(|name| {
                $comgr.library.function::<unsafe extern "C" fn($($type),*) -> Status>(name)
            });
            function.filter(|function| function($($argument),*) == SUCCESS).map(drop)
        }
    }};
}

/// One action, and the comgr that it is for.
pub struct Comgr {
    library: Library,
    do_action: usize,
    action: Action,
}

impl Comgr {
    /// # Safety
    /// As for [`Action::call`], while the result lives.
    pub unsafe fn of(do_action: usize, action: Action) -> Option<Self> {
        Some(Self {
            library: Library::holding(do_action)?,
            do_action,
            action,
        })
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn options(&self) -> Option<Vec<CString>> {
        let (info, mut count) = (self.action.info, 0);
        call!(self, "action_info_get_option_list_count", info => Handle, &mut count => &mut usize)?;
        let option = |index| {
            text(sized(|size, bytes| {
                call!(self, "action_info_get_option_list_item",
                    info => Handle, index => usize, size => &mut usize, bytes => *mut u8)
            })?)
        };
        (0..count).map(option).collect()
    }

    /// What the action compiles.
    pub fn files(&self) -> Option<Vec<File>> {
        let kinds = [Kind::Source, Kind::Header, Kind::PrecompiledHeader];
        let files = kinds.map(|kind| self.files_in(self.action.input, kind));
        let files: Option<Vec<_>> = files.into_iter().collect();
        Some(files?.into_iter().flatten().collect())
    }

    /// Performs the action on other files with other options, and puts its `own` options back.
    /// A failure gives the compiler's log, and leaves the action as it was.
    pub fn compile(
        &self,
        files: &[File],
        options: &[CString],
        own: &[CString],
    ) -> Result<(), String> {
        let mut input = 0;
        call!(self, "create_data_set", &mut input => &mut Handle).ok_or_else(String::new)?;
        let is_ready = (files.iter().try_for_each(|file| self.add(input, file)))
            .and_then(|()| self.set_options(options));
        let action = Action {
            input,
            ..self.action
        };
        // SAFETY: the new set is this comgr's too.
        let status = is_ready.map(|()| unsafe { action.call(self.do_action) });
        self.set_options(own);
        call!(self, "destroy_data_set", input => Handle);
        if status == Some(SUCCESS) {
            return Ok(());
        }
        let logs = self.files_in(action.result, Kind::Log).unwrap_or_default();
        call!(self, "data_set_remove", action.result => Handle, Kind::Log => Kind);
        let logs = logs.iter().map(|log| String::from_utf8_lossy(&log.text));
        Err(logs.collect())
    }

    fn set_options(&self, options: &[CString]) -> Option<()> {
        let list = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        call!(self, "action_info_set_option_list",
            self.action.info => Handle, list.as_ptr() => *const *const c_char, list.len() => usize)
    }

    fn files_in(&self, set: Handle, kind: Kind) -> Option<Vec<File>> {
        let mut count = 0;
        call!(self, "action_data_count", set => Handle, kind => Kind, &mut count => &mut usize)?;
        let file = |index| {
            let mut data = 0;
            call!(self, "action_data_get_data",
                set => Handle, kind => Kind, index => usize, &mut data => &mut Handle)?;
            let name = sized(
                |size, bytes| call!(self, "get_data_name", data => Handle, size => &mut usize, bytes => *mut u8),
            );
            let contents = sized(
                |size, bytes| call!(self, "get_data", data => Handle, size => &mut usize, bytes => *mut u8),
            );
            call!(self, "release_data", data => Handle);
            Some(File {
                kind,
                name: text(name?)?,
                text: contents?,
            })
        };
        (0..count).map(file).collect()
    }

    fn add(&self, set: Handle, File { kind, name, text }: &File) -> Option<()> {
        let mut data = 0;
        call!(self, "create_data", *kind => Kind, &mut data => &mut Handle)?;
        let fill = || {
            call!(self, "set_data", data => Handle, text.len() => usize, text.as_ptr() => *const u8)?;
            call!(self, "set_data_name", data => Handle, name.as_ptr() => *const c_char)?;
            call!(self, "data_set_add", set => Handle, data => Handle)
        };
        let added = fill();
        call!(self, "release_data", data => Handle);
        added
    }
}

/// For the sake of its cache, comgr compiles the preprocessor's output, and the coverage mapping
/// would be of that. It keeps a pointer to the variable's value, so that is changed in place.
pub fn stop_caching() {
    let name = CString::new(COMGR_CACHE_VARIABLE).unwrap_or_default();
    // SAFETY: `gpupgo run` has put the variable in the environment, which is writable. The value
    // has two bytes if it is not empty, and is a C string after each write.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if !value.is_null() && *value != 0 && CStr::from_ptr(value) != c"0" {
            value.add(1).write_volatile(0);
            value.write_volatile(b'0' as c_char);
        }
    }
}

/// Asks for a size with a null pointer, and then for that many bytes.
fn sized(get: impl Fn(&mut usize, *mut u8) -> Option<()>) -> Option<Vec<u8>> {
    let mut size = 0;
    get(&mut size, null_mut())?;
    let mut bytes = vec![0; size];
    get(&mut size, bytes.as_mut_ptr())?;
    Some(bytes)
}

fn text(mut bytes: Vec<u8>) -> Option<CString> {
    bytes.push(0);
    Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_owned())
}
