//! Follows the calls with which a process ends, or drops a library, behind the runtime's back.
//!
//! Each copy of the runtime defines these functions, but until [`watch`] is called in it they only
//! pass the call on. So a process with no counts is as it would be without us.

pub mod sanitizer;
pub mod signals;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use crate::files::{binaries, claims, unfinished};
use crate::gpu::hip;
use crate::lifecycle::ending::{self, Cause};
use crate::lifecycle::plan::Event;
use crate::lifecycle::process::{self, Process};
use crate::os::objects::{self, C_LIBRARY, Next, Object};
use crate::os::{settings, sys};

pub type Text = *const c_char;
pub type Texts = *const Text;

static EXIT: Next = Next::new(C_LIBRARY, c"_exit");
static EXECVE: Next = Next::new(C_LIBRARY, c"execve");
static EXECVPE: Next = Next::new(C_LIBRARY, c"execvpe");
static FEXECVE: Next = Next::new(C_LIBRARY, c"fexecve");
static EXECVEAT: Next = Next::new(C_LIBRARY, c"execveat");
static DAEMON: Next = Next::new(C_LIBRARY, c"daemon");
static DLCLOSE: Next = Next::new(C_LIBRARY, c"dlclose");

static WATCHING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static environ: Texts;
}

fn all_next() -> impl Iterator<Item = &'static Next> {
    let own = [
        &EXIT, &EXECVE, &EXECVPE, &FEXECVE, &EXECVEAT, &DAEMON, &DLCLOSE,
    ];
    own.into_iter().chain(signals::NEXT)
}

/// The runtime has been loaded. A hook may run where it cannot look anything up.
pub fn find_functions() {
    for next in all_next() {
        next.address();
    }
}

/// The runtime has been loaded.
pub fn watch_sanitizer() {
    extern "C" fn on_death() {
        if WATCHING.load(Relaxed) {
            ending::save_for_good(Cause::Call("a sanitizer's exit"));
        }
    }
    sanitizer::before_death(on_death);
}

/// Has the profiles written before the exit handlers that are registered so far.
pub fn watch_for_exit() {
    extern "C" fn on_exit() {
        let _errno = sys::KeptErrno::new();
        hip::hold_freed_blocks();
        ending::yield_to_other();
        let _ = process::with(|it| it.happen(Event::Exit).and(it.happen(Event::Finish)));
    }
    sys::at_exit(on_exit);
}

/// A GPU library has started. It may have exit handlers of its own, which must run after ours.
pub fn watch_gpu(process: &'static Process) {
    watch_for_exit();
    process.expect_counts();
    watch();
}

/// The process may have counts from now on.
pub fn watch() {
    extern "C" fn on_quick_exit(_: *mut c_void) {
        ending::save_for_good(Cause::Call("quick_exit"));
    }
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        // A signal handler cannot be the first to read them.
        settings::get();
        sys::at_quick_exit(on_quick_exit);
        WATCHING.store(true, Relaxed);
        signals::watch();
    });
}

/// Steers the calls of the objects loaded so far to our hooks, if the symbol order does not.
/// Only a constructor may call it, as no other thread is then half-way through loading an object.
pub fn rebind() {
    static BYPASSED: OnceLock<bool> = OnceLock::new();
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let is_bypassed = BYPASSED.get_or_init(|| {
        let first = objects::first_definition(c"execve").unwrap_or(0);
        let is_late = objects::precedes_us(C_LIBRARY) || objects::is_in(first, C_LIBRARY);
        let is_bypassed = is_late && !objects::is_ours(first);
        // The hooks are about to take the place of the first definitions.
        for next in all_next().filter(|_| is_bypassed) {
            next.first().inspect(|&first| next.set(first));
        }
        is_bypassed
    });
    let (loads, mut index) = (objects::load_count(), 0);
    if !is_bypassed || loads == LOADS_SEEN.load(Relaxed) {
        return;
    }
    // New objects come last, so no more than this many at the end are new.
    let new = loads.saturating_sub(LOADS_SEEN.fetch_max(loads, Relaxed));
    let old = objects::count().saturating_sub(new);
    let is_new = |object: &Object<'_>| {
        index += 1;
        index > old && !object.is_named(C_LIBRARY)
    };
    // SAFETY: each hook does all that the old function did.
    let _ = unsafe { objects::rebind(is_new, hook_of) };
}

/// Gives another macro each function that has a hook, with that hook's path from this module.
macro_rules! each_hook {
    ($take:ident) => {
        $take! {
            _exit => exit, _Exit => exit, daemon => daemon, dlclose => dlclose,
            execl => execl, execle => execle, execlp => execlp, fexecve => fexecve,
            execv => execv, execve => execve, execveat => execveat,
            execvp => execvp, execvpe => execvpe,
            sigaction => signals::sigaction, signal => signals::signal,
            __sysv_signal => signals::sysv_signal,
        }
    };
}

pub(crate) use each_hook;

fn hook_of(wanted: &CStr) -> Option<usize> {
    macro_rules! choose {
        ($($name:ident => $hook:path,)*) => {
            match wanted.to_str().ok()? {
                $(stringify!($name) => Some(($hook as *const ()).expose_provenance()),)*
                _ => None,
            }
        };
    }
    each_hook!(choose)
}

/// Calls the function that a hook hides, or fails as a system call that does not exist.
///
/// # Safety
/// `F` is a pointer to a function of its type.
unsafe fn call<F>(next: &Next, call: impl FnOnce(F) -> c_int) -> c_int {
    // SAFETY: the caller vouches for the type, and every thread has an `errno`.
    unsafe {
        next.function().map(call).unwrap_or_else(|| {
            *libc::__errno_location() = libc::ENOSYS;
            -1
        })
    }
}

pub extern "C" fn exit(status: c_int) -> ! {
    if WATCHING.load(Relaxed) {
        ending::save_for_good(Cause::Call("_exit"));
    }
    // SAFETY: that is the type of `_exit`, and the system call takes the same argument.
    unsafe {
        call(&EXIT, |next: extern "C" fn(c_int) -> c_int| next(status));
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

/// # Safety
/// `environment` suits an `exec`, and `F` is the type of `next`.
unsafe fn exec<F>(next: &Next, environment: Texts, exec: impl FnOnce(F, Texts) -> c_int) -> c_int {
    // SAFETY: the caller vouches for both.
    unsafe {
        let make = |environment| call(next, |next| exec(next, environment));
        if !WATCHING.load(Relaxed) || !process::is_this_one() {
            return make(environment);
        }
        ending::save_before(Cause::Call("exec"), || claims::pass_on(environment, make))
    }
}

type Exec<Program> = unsafe extern "C" fn(Program, Texts, Texts) -> c_int;

/// Defines hooks that take what the C library's functions of those names do.
macro_rules! hooks {
    ($($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        /// # Safety
        /// As for the C library's.
        pub unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller vouches for the arguments, and the types are the C library's.
            unsafe { $body }
        }
    )*};
}

hooks! {
    execve(path: Text, words: Texts, environment: Texts) {
        exec(&EXECVE, environment, |next: Exec<Text>, it| next(path, words, it))
    }
    execvpe(name: Text, words: Texts, environment: Texts) {
        exec(&EXECVPE, environment, |next: Exec<Text>, it| next(name, words, it))
    }
    fexecve(file: c_int, words: Texts, environment: Texts) {
        exec(&FEXECVE, environment, |next: Exec<c_int>, it| next(file, words, it))
    }
    execveat(dir: c_int, path: Text, words: Texts, environment: Texts, flags: c_int) {
        type At = unsafe extern "C" fn(c_int, Text, Texts, Texts, c_int) -> c_int;
        exec(&EXECVEAT, environment, |next: At, it| next(dir, path, words, it, flags))
    }
    execv(path: Text, words: Texts) {
        execve(path, words, environ)
    }
    execvp(name: Text, words: Texts) {
        execvpe(name, words, environ)
    }
    exec_with_environment_last(path: Text, words: Texts) {
        execve(path, words, words.add(sys::until_null(words).len() + 1).read().cast())
    }
    daemon(stays: c_int, keeps_files: c_int) {
        let make = || call(&DAEMON, |next: extern "C" fn(_, _) -> _| next(stays, keeps_files));
        if !WATCHING.load(Relaxed) {
            return make();
        }
        // The parent leaves by an `_exit` inside the C library.
        ending::save_before(Cause::Call("daemon"), make)
    }
    dlclose(library: *mut c_void) {
        let errno = sys::KeptErrno::new();
        binaries::record_before_closing(WATCHING.load(Relaxed));
        drop(errno);
        call(&DLCLOSE, |next: extern "C-unwind" fn(_) -> _| next(library))
    }
}

/// Defines hooks that take their words as a list. The first five come in registers, and are
/// pushed to lie just before the others, where the return address was.
macro_rules! listed {
    ($($name:ident => $with_array:ident)*) => {$(
        /// # Safety
        /// As for the C library's.
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                sym $with_array,
            )
        }
    )*};
}

listed! {
    execl => execv
    execlp => execvp
    execle => exec_with_environment_last
}

/// The runtime's own destructor runs, so the process has written all that it will.
pub fn finish() {
    ending::yield_to_other();
    unfinished::close();
}
