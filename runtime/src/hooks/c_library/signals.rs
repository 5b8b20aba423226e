//! Saves the counts before a signal ends the process, without the program's seeing it.
//!
//! Our handler stands where the program has left the default action. It also wraps the program's
//! own handlers after which the default comes back unasked: one that the kernel resets, and that of
//! SIGABRT, which `abort` resets. Whatever the program sets or asks for, it sees its own action.

use std::ffi::{c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize, Ordering::SeqCst};

use libc::{SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGABRT, sighandler_t, siginfo_t};

use crate::lifecycle::ending::{self, Cause};
use crate::lifecycle::process;
use crate::os::objects::{C_LIBRARY, Next};
use crate::os::sys;

type Action = libc::sigaction;
type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

/// The standard signals that can be caught, and whose default action ends the process.
const FATAL: [c_int; 22] = {
    use libc::*;
    [
        SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGIO, SIGPIPE, SIGPROF, SIGPWR,
        SIGQUIT, SIGSEGV, SIGSTKFLT, SIGSYS, SIGTERM, SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM,
        SIGXCPU, SIGXFSZ,
    ]
};

/// Those of them that are sent to end a process, and leave no core.
const REQUESTS: [c_int; 6] = {
    use libc::*;
    [SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2]
};

static SIGACTION: Next = Next::new(C_LIBRARY, c"sigaction");
static SIGNAL: Next = Next::new(C_LIBRARY, c"signal");
static SYSV_SIGNAL: Next = Next::new(C_LIBRARY, c"__sysv_signal");
pub static NEXT: [&Next; 3] = [&SIGACTION, &SIGNAL, &SYSV_SIGNAL];

static WATCHING: AtomicBool = AtomicBool::new(false);

/// The program's action, for each signal that has our handler.
static HIDDEN: [Hidden; FATAL.len()] = [const { Hidden::new() }; FATAL.len()];

struct Hidden {
    handler: AtomicUsize,
    flags: AtomicI32,
    mask: AtomicU64,
}

impl Hidden {
    const fn new() -> Self {
        Self {
            handler: AtomicUsize::new(SIG_DFL),
            flags: AtomicI32::new(0),
            mask: AtomicU64::new(0),
        }
    }

    fn of(signal: c_int) -> Option<&'static Self> {
        let index = FATAL.iter().position(|&fatal| fatal == signal)?;
        WATCHING.load(SeqCst).then(|| &HIDDEN[index])
    }
}

/// The kernel's part of an action's mask.
fn mask(action: &mut Action) -> &mut u64 {
    // SAFETY: a set of signals is an array of such words.
    unsafe { &mut *(&raw mut action.sa_mask).cast() }
}

fn ours() -> sighandler_t {
    on_signal as Handler as sighandler_t
}

/// # Safety
/// As for `sigaction`.
unsafe fn next_sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    type Sigaction = unsafe extern "C" fn(c_int, *const Action, *mut Action) -> c_int;
    // SAFETY: that is its type, and the caller vouches for the arguments.
    unsafe { (SIGACTION.function::<Sigaction>()).map_or(-1, |it| it(signal, new, old)) }
}

fn action_of(signal: c_int) -> Action {
    // SAFETY: zeros are the default action, and the call only fills it.
    unsafe {
        let mut action = zeroed();
        next_sigaction(signal, null(), &mut action);
        action
    }
}

pub fn watch() {
    // The kernel spares the first process of a container the default actions.
    if std::process::id() != 1 {
        WATCHING.store(true, SeqCst);
        FATAL.into_iter().for_each(stand_in);
    }
}

/// Puts our handler in the place of the signal's action, if that one needs it.
fn stand_in(signal: c_int) {
    let Some(hidden) = Hidden::of(signal).filter(|_| process::is_this_one()) else {
        return;
    };
    let _errno = sys::KeptErrno::new();
    let mut action = action_of(signal);
    let handler = action.sa_sigaction;
    let falls_back = signal == SIGABRT || action.sa_flags & SA_RESETHAND != 0;
    if handler == SIG_IGN || handler == ours() || handler != SIG_DFL && !falls_back {
        return;
    }
    hidden.handler.store(handler, SeqCst);
    hidden.flags.store(action.sa_flags, SeqCst);
    hidden.mask.store(*mask(&mut action), SeqCst);
    if handler == SIG_DFL {
        action.sa_flags = libc::SA_RESTART;
        // After an overflow, only the thread's alternate stack has room, if it has one.
        if signal == libc::SIGSEGV {
            action.sa_flags |= libc::SA_ONSTACK;
        }
    }
    action.sa_sigaction = ours();
    action.sa_flags |= SA_SIGINFO;
    // SAFETY: our handler is never unloaded, and takes the arguments of SA_SIGINFO.
    unsafe { next_sigaction(signal, &action, null_mut()) };
}

/// # Safety
/// As for the C library's.
pub unsafe extern "C" fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    // SAFETY: the caller vouches for the arguments, and a call that succeeds has filled `old`.
    let old = unsafe {
        match next_sigaction(signal, new, old) {
            0 => old.as_mut(),
            failure => return failure,
        }
    };
    if let Some((hidden, old)) = Hidden::of(signal).zip(old)
        && old.sa_sigaction == ours()
    {
        old.sa_sigaction = hidden.handler.load(SeqCst);
        old.sa_flags = hidden.flags.load(SeqCst);
        *mask(old) = hidden.mask.load(SeqCst);
    }
    if !new.is_null() {
        stand_in(signal);
    }
    0
}

pub extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    set_handler(&SIGNAL, signal, handler)
}

/// What `signal` stands for in strict ISO C.
pub extern "C" fn sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    set_handler(&SYSV_SIGNAL, signal, handler)
}

fn set_handler(next: &Next, signal: c_int, handler: sighandler_t) -> sighandler_t {
    type Signal = extern "C" fn(c_int, sighandler_t) -> sighandler_t;
    // SAFETY: that is its type.
    let old = unsafe { next.function::<Signal>() }.map_or(libc::SIG_ERR, |it| it(signal, handler));
    let hidden = Hidden::of(signal).filter(|_| old == ours());
    let old = hidden.map_or(old, |hidden| hidden.handler.load(SeqCst));
    stand_in(signal);
    old
}

unsafe extern "C-unwind" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(hidden) = Hidden::of(signal) else {
        return;
    };
    let (handler, flags) = (hidden.handler.load(SeqCst), hidden.flags.load(SeqCst));
    let is_ours = action_of(signal).sa_sigaction == ours();
    if handler != SIG_DFL {
        // The kernel may have reset the handler, and has then left our flags.
        stand_in(signal);
        hidden.flags.store(flags, SeqCst);
        // SAFETY: it is the program's handler, which ignores the arguments that it does not take.
        unsafe { transmute::<usize, Handler>(handler)(signal, info, context) };
    } else if is_ours {
        let _errno = sys::KeptErrno::new();
        // SAFETY: the kernel has given these.
        unsafe {
            let given = (info.as_ref()).zip(context.cast::<libc::ucontext_t>().as_ref());
            let delay = (given.is_some_and(may_come_later)).then_some(|| send_soon(signal));
            if !REQUESTS.contains(&signal) {
                ending::save_for_good(Cause::Signal(signal));
            } else if !ending::save_or_delay(Cause::Signal(signal), delay) {
                return;
            }
            die_on_return(signal, info, context.cast());
        }
        return;
    }
    // `abort` goes on to the default action. So may a handler that was set unseen and calls ours.
    if (signal == SIGABRT || handler == SIG_DFL) && process::is_this_one() {
        ending::save(Cause::Signal(signal));
    }
}

/// Whether the program cannot tell if the signal is put off: it is not of the program's own doing,
/// and has cut no system call short but a wait on a futex, which may end early in any case.
fn may_come_later((info, context): (&siginfo_t, &libc::ucontext_t)) -> bool {
    use libc::*;
    let is_sent = [SI_USER, SI_TKILL, SI_QUEUE].contains(&info.si_code);
    // SAFETY: a signal that was sent names its sender.
    let is_own = is_sent && unsafe { info.si_pid() } as u32 == std::process::id();
    let [result, second] = [REG_RAX, REG_RSI].map(|it| context.uc_mcontext.gregs[it as usize]);
    // The call's number is gone, but its second argument tells.
    let waits = [FUTEX_WAIT, FUTEX_WAIT_BITSET].map(|it| i64::from(it | FUTEX_PRIVATE_FLAG));
    let is_futex = waits.contains(&(second & !i64::from(FUTEX_CLOCK_REALTIME)));
    !is_own && (result != -i64::from(EINTR) || is_futex)
}

/// Has the kernel send this thread the signal after a moment, in which it can leave a lock.
fn send_soon(signal: c_int) -> bool {
    const NANOSECONDS: i64 = 200_000;
    // SAFETY: zeros are valid for both structures, and the calls write only the timer's number.
    unsafe {
        let (mut event, mut time) = zeroed::<(libc::sigevent, libc::itimerspec)>();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
        event.sigev_notify_thread_id = sys::thread_id() as c_int;
        time.it_value.tv_nsec = NANOSECONDS;
        let (mut timer, clock): (c_int, _) = (0, libc::CLOCK_MONOTONIC);
        libc::syscall(libc::SYS_timer_create, clock, &event, &mut timer) == 0
            && libc::syscall(libc::SYS_timer_settime, timer, 0, &time, 0usize) == 0
    }
}

/// Has the same signal come again with its default action, at the instruction that it interrupted.
/// A core dump then shows what it would have without us.
///
/// # Safety
/// The arguments are those of the handler that is running.
unsafe fn die_on_return(signal: c_int, info: *mut siginfo_t, context: *mut libc::ucontext_t) {
    let (process, thread) = (std::process::id(), sys::thread_id());
    // SAFETY: zeros are the default action, and the caller vouches for the pointers.
    unsafe {
        next_sigaction(signal, &zeroed(), null_mut());
        // It was blocked there if it came in `sigsuspend` or `pselect`.
        if let Some(context) = context.as_mut() {
            libc::sigdelset(&mut context.uc_sigmask, signal);
        }
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, signal, info) != 0 {
            libc::raise(signal);
        }
    }
}
