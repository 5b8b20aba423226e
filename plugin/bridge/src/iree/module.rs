//! One of IREE's modules, while a pass has it.

use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use super::symbols::{Library, Symbol};
use crate::error::Error;
use crate::stand_in::Processor;
use crate::text::tokens::unquote;

/// One of IREE's objects.
type Object = *mut usize;

/// Room for an object whose size only IREE knows. The largest needs a tenth of it.
type Storage = [usize; 256];

/// `llvm::StringRef`.
#[repr(C)]
struct Text(*const u8, usize);

impl Text {
    fn of(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr(), bytes.len())
    }
}

pub struct IreeModule {
    iree: &'static Library,
    module: Object,
    analyses: Object,
    target: Object,
}

impl IreeModule {
    /// # Safety
    ///
    /// They must be a module, its analysis manager and its AMDGPU target machine, and outlive this.
    pub unsafe fn new(
        iree: &'static Library,
        module: Object,
        analyses: Object,
        target: Object,
    ) -> Self {
        Self {
            iree,
            module,
            analyses,
            target,
        }
    }

    /// What `write` writes to an `llvm::raw_ostream`.
    fn capture(&self, write: impl FnOnce(Object)) -> Result<String, Error> {
        type New = unsafe extern "C" fn(Object, i32, bool, bool, i32);
        let failed = || Error::io("cannot use a temporary file");
        let mut file: File = tempfile::tempfile().map_err(failed())?;
        let mut stream: Storage = [0; _];
        // SAFETY: the stream is made, used and destroyed in place, and leaves the file open.
        unsafe {
            let drop = self
                .iree
                .function::<unsafe extern "C" fn(Object)>(Symbol::DropStream)?;
            self.iree.function::<New>(Symbol::NewStream)?(
                stream.as_mut_ptr(),
                file.as_raw_fd(),
                false,
                false,
                0,
            );
            write(stream.as_mut_ptr());
            drop(stream.as_mut_ptr());
        }
        let mut text = String::new();
        (file.rewind().and_then(|()| file.read_to_string(&mut text))).map_err(failed())?;
        Ok(text)
    }

    pub fn print(&self) -> Result<String, Error> {
        type Print = unsafe extern "C" fn(Object, Object, Object, bool, bool);
        // SAFETY: that is Module::print's type.
        let print = unsafe { self.iree.function::<Print>(Symbol::Print)? };
        // SAFETY: the module and the stream are live.
        self.capture(|stream| unsafe { print(self.module, stream, null_mut(), false, false) })
    }

    /// The processor that IREE will compile the function for.
    pub fn processor(&self, function: &str) -> Result<Processor, Error> {
        type Find = unsafe extern "C" fn(Object, Text) -> Object;
        type Ask = unsafe extern "C" fn(Object, Object) -> Text;
        let name = unquote(function);
        // SAFETY: those are the functions' types, and the answers live as long as the target.
        let (name, features) = unsafe {
            let function = self.iree.function::<Find>(Symbol::GetFunction)?(
                self.module,
                Text::of(name.as_bytes()),
            );
            if function.is_null() {
                return Err(Error::Iree(format!(
                    "it printed {name}, and does not have it"
                )));
            }
            let ask = |question| -> Result<_, Error> {
                let Text(start, length) =
                    self.iree.function::<Ask>(question)?(self.target, function);
                let bytes = if length == 0 {
                    &[]
                } else {
                    std::slice::from_raw_parts(start, length)
                };
                Ok(String::from_utf8_lossy(bytes).into_owned())
            };
            (ask(Symbol::ProcessorName)?, ask(Symbol::Features)?)
        };
        Processor::new(name, &features)
    }

    /// Has IREE parse and verify the text, and take its definitions for the module's own.
    pub fn replace(&self, text: &str) -> Result<(), Error> {
        const OVERRIDE_FROM_SOURCE: u32 = 1;
        type NewBuffer = unsafe extern "C" fn(*mut Object, Text, Text, bool);
        type Parse = unsafe extern "C" fn(Object, Object, *mut Object, *mut *const c_char) -> i32;
        type Link = unsafe extern "C" fn(Object, *mut Object, u32, *const [usize; 4]) -> bool;
        let text = CString::new(text).map_err(|_| Error::Changed("wrote a zero byte"))?;
        let (mut buffer, mut parsed, mut message) = (null_mut(), null_mut(), c"".as_ptr());
        // SAFETY: those are the functions' types. The parser takes the buffer, and the linker the
        // new module. A module starts with a reference to its context.
        unsafe {
            let (bytes, name) = (Text::of(text.as_bytes()), Text::of(b"gpupgo"));
            self.iree.function::<NewBuffer>(Symbol::NewBuffer)?(&mut buffer, bytes, name, true);
            let context = *self.module as Object;
            if self.iree.function::<Parse>(Symbol::Parse)?(
                context,
                buffer,
                &mut parsed,
                &mut message,
            ) != 0
            {
                let message = CStr::from_ptr(message).to_string_lossy();
                return Err(Error::Refused(message.into_owned()));
            }
            if let Some(faults) = self.faults(parsed)? {
                return Err(Error::Refused(faults));
            }
            let no_callback = [0; 4];
            if self.iree.function::<Link>(Symbol::Link)?(
                self.module,
                &mut parsed,
                OVERRIDE_FROM_SOURCE,
                &no_callback,
            ) {
                return Err(Error::Iree("it cannot link the instrumented module".into()));
            }
            self.faults(self.module)?.map_or(Ok(()), |faults| {
                Err(Error::Iree(format!(
                    "it finds faults in the linked module:\n{faults}"
                )))
            })
        }
    }

    unsafe fn faults(&self, module: Object) -> Result<Option<String>, Error> {
        type Verify = unsafe extern "C" fn(Object, Object, *mut bool) -> bool;
        // SAFETY: that is verifyModule's type.
        let verify = unsafe { self.iree.function::<Verify>(Symbol::Verify)? };
        let mut is_broken = false;
        let faults = self.capture(|stream| {
            // SAFETY: the caller's module and the stream are live.
            is_broken = unsafe { verify(module, stream, null_mut()) };
        })?;
        Ok(is_broken.then_some(faults))
    }

    /// Runs IREE's `pgo-instr-use`. By name, it would take its file from a global option.
    pub fn use_profile(&self, path: &Path) -> Result<(), Error> {
        /// A `std::string` whose characters are on the heap, or that is empty.
        type CxxString = [usize; 4];
        type New = unsafe extern "C" fn(Object, *mut CxxString, *mut CxxString, bool, *mut Object);
        type Run = unsafe extern "C" fn(Object, Object, Object, Object);
        let (mut pass, mut preserved): (Storage, Storage) = ([0; _], [0; _]);
        // SAFETY: those are the functions' types. The pass takes both strings, and is left undestroyed.
        unsafe {
            let string = |bytes: &[u8]| {
                let copy = libc::strndup(bytes.as_ptr().cast(), bytes.len());
                [copy as usize, bytes.len(), bytes.len(), 0]
            };
            let (mut path, mut remapping) = (string(path.as_os_str().as_bytes()), string(b""));
            self.iree.function::<New>(Symbol::NewProfileUse)?(
                pass.as_mut_ptr(),
                &mut path,
                &mut remapping,
                false,
                &mut null_mut(),
            );
            self.iree.function::<Run>(Symbol::RunProfileUse)?(
                preserved.as_mut_ptr(),
                pass.as_mut_ptr(),
                self.module,
                self.analyses,
            );
        }
        Ok(())
    }
}
