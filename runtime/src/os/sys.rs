//! What the runtime needs of the C library, in ways that the program cannot notice.

use std::ffi::{CStr, c_int, c_void};
use std::fmt::Arguments;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicU32;
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, getrlimit};
use rustix::thread::futex::{self, Flags};

/// The signals that the C library keeps for itself.
const RESERVED: u64 = signal_set(32) | signal_set(33);

/// Puts `errno` back when dropped.
pub struct KeptErrno(i32);

impl KeptErrno {
    pub fn new() -> Self {
        // SAFETY: every thread has an `errno`.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: every thread has an `errno`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Blocks some of this thread's signals until dropped. It holds the earlier mask.
pub struct BlockedSignals(pub u64);

impl BlockedSignals {
    pub fn all() -> Self {
        Self(change_signal_mask(libc::SIG_BLOCK, !RESERVED))
    }

    /// Those that a thread does not cause by itself.
    pub fn from_outside() -> Self {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let own = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];
        let spared = (own.into_iter()).fold(RESERVED, |set, it| set | signal_set(it));
        Self(change_signal_mask(libc::SIG_BLOCK, !spared))
    }

    /// Leaves them blocked, and gives the earlier mask.
    pub fn keep(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        change_signal_mask(libc::SIG_SETMASK, self.0);
    }
}

const fn signal_set(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn change_signal_mask(how: c_int, set: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: the kernel's sets have this size.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &set, &mut old, 8usize) };
    old
}

/// Formats as much as fits, with no allocation.
pub fn format_into<'a>(buffer: &'a mut [u8], text: Arguments<'_>) -> &'a [u8] {
    let mut cursor = io::Cursor::new(&mut *buffer);
    let _ = cursor.write_fmt(text);
    let length = cursor.position() as usize;
    &buffer[..length]
}

/// Opens a file with no allocation.
pub fn open(path: &CStr, flags: c_int) -> io::Result<File> {
    // SAFETY: the path is a C string, and nothing else has the new descriptor.
    unsafe {
        match libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, 0o666) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// An array that is never freed, and is not from `malloc`.
///
/// # Safety
/// Zeros are a valid `T`.
pub unsafe fn map<T>(length: usize, sharing: c_int) -> Option<&'static mut [T]> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = sharing | libc::MAP_ANONYMOUS;
    // SAFETY: the pages are new and zeroed, and the caller vouches for the type.
    unsafe {
        let start = libc::mmap(null_mut(), length * size_of::<T>(), access, flags, -1, 0);
        (start != libc::MAP_FAILED).then(|| std::slice::from_raw_parts_mut(start.cast(), length))
    }
}

/// Calls `work` on a stack of its own, as a program's alternate stack has little room to spare.
pub fn on_new_stack(work: &dyn Fn()) {
    extern "C" fn call(work: &&dyn Fn()) {
        work();
    }
    // A handler that came now would get the alternate stack from its start.
    let _blocked = BlockedSignals::all();
    // SAFETY: the stack is new and aligned, and `r12` keeps the old one over the call.
    unsafe {
        let Some(stack) = map::<u8>(1 << 18, libc::MAP_PRIVATE) else {
            return work();
        };
        std::arch::asm!(
            "mov r12, rsp", "mov rsp, {top}", "call {call}", "mov rsp, r12",
            top = in(reg) stack.as_mut_ptr_range().end,
            call = sym call,
            in("rdi") &work,
            out("r12") _,
            clobber_abi("C"),
        );
        libc::munmap(stack.as_mut_ptr().cast(), stack.len());
    }
}

/// # Safety
/// `array` is null, or ends in a null pointer and lives for `'a`.
pub unsafe fn until_null<'a, T>(array: *const *const T) -> &'a [*const T] {
    if array.is_null() {
        return &[];
    }
    // SAFETY: the caller vouches for it.
    unsafe {
        let length = (0..).take_while(|&at| !(*array.add(at)).is_null()).count();
        std::slice::from_raw_parts(array, length)
    }
}

/// Writes to standard error. If that is a closed pipe, the program gets no `SIGPIPE`.
pub fn write_stderr(bytes: &[u8]) {
    let _blocked = BlockedSignals::all();
    // SAFETY: the buffer is valid for its length.
    let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
    let raised = match io::Error::last_os_error().raw_os_error() {
        Some(libc::EPIPE) if written < 0 => libc::SIGPIPE,
        Some(libc::EFBIG) if written < 0 => libc::SIGXFSZ,
        _ => return,
    };
    let (set, no_time) = (signal_set(raised), [0i64; 2]);
    // SAFETY: the kernel only reads the set and the time, which have these sizes.
    unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &set, 0usize, &no_time, 8usize) };
}

/// Fails for a size at which a write would end the process with `SIGXFSZ`.
pub fn check_file_size(size: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the copy of the runtime that holds `handler` is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn at_quick_exit(handler: extern "C" fn(*mut c_void)) {
    unsafe extern "C" {
        fn __cxa_at_quick_exit(_: extern "C" fn(*mut c_void), _: usize) -> i32;
    }
    // SAFETY: the copy of the runtime that holds `handler` is never unloaded.
    unsafe { __cxa_at_quick_exit(handler, 0) };
}

/// Has `handler` called at exit, or when the library with this `__dso_handle` is unloaded.
pub fn at_unload(handler: extern "C" fn(*mut c_void), argument: *mut c_void, library: usize) {
    unsafe extern "C" {
        fn __cxa_atexit(_: extern "C" fn(*mut c_void), _: *mut c_void, _: usize) -> i32;
    }
    // SAFETY: the copy of the runtime that holds `handler` is never unloaded.
    unsafe { __cxa_atexit(handler, argument, library) };
}

pub fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

/// Sleeps while `word` is `value`, for at most `time`. It may return early.
pub fn sleep_while(word: &AtomicU32, value: u32, time: Duration) {
    let _ = futex::wait(word, Flags::PRIVATE, value, time.try_into().ok().as_ref());
}

/// Ends every [`sleep_while`] on `word`.
pub fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::PRIVATE, i32::MAX as u32);
}

pub fn at_fork(before: unsafe extern "C" fn(), in_child: unsafe extern "C" fn()) {
    // SAFETY: the copy of the runtime that holds the handlers is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
}

/// A thread that takes none of the program's signals, and is detached when dropped.
///
/// One from `std` may register thread-local destructors, for which it needs the loader's lock.
pub struct Thread(Option<libc::pthread_t>);

impl Thread {
    pub fn spawn(body: impl FnOnce() + Send + 'static) -> Option<Self> {
        type Body = Box<dyn FnOnce() + Send>;

        extern "C" fn run(body: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` gave up this box.
            let body = unsafe { Box::from_raw(body.cast::<Body>()) };
            // The panic has been printed, and must not end the program.
            let _ = catch_unwind(AssertUnwindSafe(body));
            null_mut()
        }

        let body: *mut Body = Box::into_raw(Box::new(Box::new(body)));
        let _blocked = BlockedSignals::all();
        let mut thread = 0;
        // SAFETY: the box goes to the new thread, or is taken back if there is none.
        unsafe {
            if libc::pthread_create(&mut thread, null(), run, body.cast()) != 0 {
                drop(Box::from_raw(body));
                return None;
            }
        }
        Some(Self(Some(thread)))
    }

    /// Whether the thread has ended, or does within `time`.
    pub fn join_within(&mut self, time: Duration) -> bool {
        let Some(thread) = self.0 else { return true };
        let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + time;
        let end = libc::timespec {
            tv_sec: end.as_secs() as _,
            tv_nsec: end.subsec_nanos().into(),
        };
        // SAFETY: the thread has been neither joined nor detached.
        if unsafe { libc::pthread_timedjoin_np(thread, null_mut(), &end) } == 0 {
            self.0 = None;
        }
        self.0.is_none()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(thread) = self.0 {
            // SAFETY: the thread has been neither joined nor detached.
            unsafe { libc::pthread_detach(thread) };
        }
    }
}

/// Whether the process has a child, or has waited for one.
pub fn has_had_children() -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are valid for both structures, which the calls only fill. No child is reaped.
    unsafe {
        let (mut child, mut usage) = std::mem::zeroed::<(libc::siginfo_t, libc::rusage)>();
        libc::waitid(libc::P_ALL, 0, &mut child, flags) == 0
            || libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0 && usage.ru_maxrss != 0
    }
}
