//! One binary's copy of LLVM's profile runtime, through the addresses that the plugin has listed.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering::Relaxed};

use gpupgo_format::host::{BINARY_FUNCTIONS, BINARY_VARIABLES};
use gpupgo_format::kind::Kind;

/// [`gpupgo_format::host::BINARY`].
#[repr(C)]
pub struct Binary {
    pub(super) state: AtomicPtr<c_void>,
    pub(super) dso_handle: usize,
    manual: usize,
    path: *const c_char,
    functions: [usize; BINARY_FUNCTIONS.len()],
}

const _: () = assert!(std::mem::offset_of!(Binary, functions) == 8 * (1 + BINARY_VARIABLES.len()));
const _: () = assert!(size_of::<Llvm>() == 8 * BINARY_FUNCTIONS.len());

/// [`BINARY_FUNCTIONS`], with their types.
#[repr(C)]
pub struct Llvm {
    counters: Section<AtomicU64>,
    bitmap: Section<AtomicU8>,
    values: Section<ValueNode>,
    version: extern "C" fn() -> u64,
    filename: extern "C" fn() -> *mut c_char,
    set_filename: unsafe extern "C" fn(*const c_char),
    pub reset: extern "C" fn(),
    pub register_at_exit: extern "C" fn() -> c_int,
    pub is_continuous: extern "C" fn() -> c_int,
    check_compatibility: unsafe extern "C" fn(*const u8, u64) -> c_int,
    pub is_dumped: extern "C" fn() -> u32,
    pub signature: extern "C" fn() -> u64,
    value_reader: extern "C" fn() -> *mut c_void,
    write_data: unsafe extern "C" fn(*mut Writer<'_>, *mut c_void, c_int) -> c_int,
}

#[repr(C)]
struct Section<T> {
    begin: extern "C" fn() -> *const T,
    end: extern "C" fn() -> *const T,
}

/// `ValueProfNode`.
#[repr(C)]
struct ValueNode {
    value: u64,
    count: AtomicU64,
    next: usize,
}

/// `ProfDataWriter`, and our own fields after its two.
#[repr(C)]
struct Writer<'a> {
    write: unsafe extern "C" fn(*mut Writer<'_>, *const Buffer, u32) -> u32,
    context: usize,
    llvm: &'a Llvm,
    take: &'a mut dyn FnMut(Part<'_>) -> io::Result<()>,
    result: io::Result<()>,
}

/// `ProfDataIOVec`.
#[repr(C)]
struct Buffer {
    data: *const u8,
    size: usize,
    count: usize,
    is_padding: c_int,
}

/// The next piece of a raw profile.
pub enum Part<'a> {
    Counters,
    Bitmap(&'a [u8]),
    Bytes(&'a [u8]),
    Zeros(usize),
}

impl Binary {
    /// Whether none of its modules has been announced yet.
    pub fn is_new(&self) -> bool {
        self.state.load(Relaxed).is_null()
    }

    /// The file name on its command line, which may be empty.
    pub(super) fn path(&self) -> &[u8] {
        if self.path.is_null() {
            return b"";
        }
        // SAFETY: it is LLVM's variable, a C string.
        unsafe { CStr::from_ptr(self.path) }.to_bytes()
    }

    /// Its runtime, if that starts by itself and has 64-bit counters in a format that we know.
    /// It lasts until the binary ends.
    pub(super) fn llvm(&self) -> Option<&'static Llvm> {
        if self.manual != 0 || self.dso_handle == 0 || self.functions.contains(&0) {
            return None;
        }
        // SAFETY: these are the addresses of those functions, and none is null.
        let llvm = unsafe { &*self.functions.as_ptr().cast::<Llvm>() };
        llvm.kind().and(Some(llvm))
    }
}

impl<T> Section<T> {
    fn get(&self) -> &[T] {
        let (begin, end) = ((self.begin)(), (self.end)());
        if begin.is_null() {
            return &[];
        }
        // SAFETY: the linker has put an array of `T` between the two.
        unsafe { slice::from_raw_parts(begin, (end.addr() - begin.addr()) / size_of::<T>()) }
    }
}

impl Llvm {
    pub fn kind(&self) -> Option<Kind> {
        Kind::new((self.version)(), "version").ok()
    }

    pub fn counters(&self) -> &[AtomicU64] {
        self.counters.get()
    }

    pub fn has_counts(&self) -> bool {
        self.counters().iter().any(|it| it.load(Relaxed) != 0)
    }

    pub fn clear_values(&self) {
        (self.values.get().iter()).for_each(|node| node.count.store(0, Relaxed));
    }

    /// The file that LLVM would write, once it has started.
    pub fn filename(&self) -> Option<PathBuf> {
        let name = (self.filename)();
        // SAFETY: it is a C string, from `malloc` unless it is empty.
        unsafe {
            let bytes = CStr::from_ptr(name).to_bytes();
            let path = (!bytes.is_empty()).then(|| OsStr::from_bytes(bytes).into())?;
            libc::free(name.cast());
            Some(path)
        }
    }

    pub fn set_filename(&self, name: &CStr) {
        // SAFETY: it copies the string.
        unsafe { (self.set_filename)(name.as_ptr()) }
    }

    /// Whether `file` starts with a profile of this binary.
    pub fn owns(&self, file: &[u8]) -> bool {
        // LLVM reads a header before it looks at the size.
        const LONGEST_HEADER: usize = 160;
        // SAFETY: it reads no more than that, or the size given.
        file.len() >= LONGEST_HEADER
            && unsafe { (self.check_compatibility)(file.as_ptr(), file.len() as u64) } == 0
    }

    /// Gives `take` the binary's raw profile, piece by piece. LLVM allocates nothing for it.
    pub fn serialise(&self, mut take: impl FnMut(Part<'_>) -> io::Result<()>) -> io::Result<()> {
        unsafe extern "C" fn write(this: *mut Writer<'_>, first: *const Buffer, count: u32) -> u32 {
            // SAFETY: LLVM passes on the writer below.
            let sink = unsafe { &mut *this };
            // SAFETY: it lends that many buffers.
            let buffers = unsafe { slice::from_raw_parts(first, count as usize) };
            let (counters, bitmap) = ((sink.llvm.counters.begin)(), (sink.llvm.bitmap.begin)());
            sink.result = buffers.iter().try_for_each(|buffer| {
                let length = buffer.size * buffer.count;
                // SAFETY: a buffer with an address has that many bytes.
                let bytes = || unsafe { slice::from_raw_parts(buffer.data, length) };
                (sink.take)(match buffer.data {
                    data if data.is_null() || length == 0 => Part::Zeros(length),
                    data if data == counters.cast() => Part::Counters,
                    data if data == bitmap.cast() => Part::Bitmap(bytes()),
                    _ => Part::Bytes(bytes()),
                })
            });
            sink.result.is_err().into()
        }

        let mut writer = Writer {
            write,
            context: 0,
            llvm: self,
            take: &mut take,
            result: Ok(()),
        };
        // SAFETY: the writer outlives the call, and the reader is LLVM's own.
        let status = unsafe { (self.write_data)(&mut writer, (self.value_reader)(), 0) };
        writer.result?;
        match status {
            0 => Ok(()),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
