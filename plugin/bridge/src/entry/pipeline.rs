//! Puts a pass at the end of IREE's LLVM optimiser.
//!
//! That has made the plain build's code by then, so no counter can change its choices. How far it
//! unrolls a loop decides which products are fused with sums, and so the result.

use std::collections::BTreeMap;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::catch_failure;
use crate::error::Error;
use crate::iree::{IreeModule, Library, Symbol, library};
use crate::job::Job;

const WORD: usize = size_of::<usize>();
const PAGE: usize = 4096;

/// An object points this far into its class's vtable.
const VTABLE_HEADER: usize = 2 * WORD;

/// For each of our passes, by its address, the target machine of its pipeline and its job.
static PASSES: Mutex<BTreeMap<usize, (usize, Job)>> = Mutex::new(BTreeMap::new());
static HAS_RUN: AtomicBool = AtomicBool::new(false);

pub fn has_run() -> bool {
    HAS_RUN.load(Ordering::Relaxed)
}

fn assume(holds: bool, what: &str) -> Result<(), Error> {
    (holds.then_some(())).ok_or_else(|| Error::Iree(format!("{what} is not laid out as expected")))
}

/// A `PassBuilder` asks its target for callbacks through a virtual function. This takes that
/// function's place in the vtable, or gives it back.
pub fn intercept_builders(wanted: bool) -> Result<(), Error> {
    let iree = library()?;
    let original = iree.find(Symbol::TargetCallbacks)?.start;
    let ours = register_with_target as *const () as usize;
    let entries = iree.find(Symbol::TargetVtable)?.step_by(WORD);
    // SAFETY: a vtable is aligned words that live for good, and that nothing else writes.
    let entries = entries.map(|entry| unsafe { AtomicUsize::from_ptr(entry as *mut usize) });
    let is_it = |entry: &&AtomicUsize| [original, ours].contains(&entry.load(Ordering::Relaxed));
    let [entry] = Vec::from_iter(entries.filter(is_it))[..] else {
        return assume(false, "the AMDGPU target's vtable");
    };

    // Another thread must not make the page read-only between these steps.
    static WRITING: Mutex<()> = Mutex::new(());
    let _writing = WRITING.lock();
    let value = if wanted { ours } else { original };
    if entry.load(Ordering::Relaxed) == value {
        return Ok(());
    }
    let page = entry.as_ptr() as usize & !(PAGE - 1);
    // SAFETY: the page holds IREE's data, which stays readable.
    let protect = |rights| match unsafe { libc::mprotect(page as _, PAGE, rights) } {
        0 => Ok(()),
        _ => Err(Error::io("cannot attach to IREE")(
            std::io::Error::last_os_error(),
        )),
    };
    protect(libc::PROT_READ | libc::PROT_WRITE)?;
    entry.store(value, Ordering::Relaxed);
    if iree.relocated.contains(&(page + PAGE - 1)) {
        protect(libc::PROT_READ)?;
    }
    Ok(())
}

unsafe extern "C" fn register_with_target(target: *mut usize, builder: *mut usize) {
    type Original = unsafe extern "C" fn(*mut usize, *mut usize);
    // SAFETY: these are the arguments of the function whose place this took.
    unsafe {
        catch_failure(|| {
            library()?.function::<Original>(Symbol::TargetCallbacks)?(target, builder);
            Ok(())
        });
        add_callback(builder, target);
    }
}

/// A `std::function` of libstdc++'s that holds two pointers, and is called with a pass manager.
#[repr(C)]
struct Callback {
    data: [*mut usize; 2],
    manage: unsafe extern "C" fn(*mut Self, *const Self, i32) -> bool,
    invoke: Invoke,
}

type Invoke = unsafe extern "C" fn(*const Callback, *mut PassManager);

impl Callback {
    fn new(data: [*mut usize; 2], invoke: Invoke) -> Self {
        unsafe extern "C" fn manage(
            to: *mut Callback,
            from: *const Callback,
            operation: i32,
        ) -> bool {
            const CLONE: i32 = 2;
            if operation == CLONE {
                // SAFETY: libstdc++ passes the storage of two functions.
                unsafe { (*to).data = (*from).data };
            }
            false
        }

        Self {
            data,
            manage,
            invoke,
        }
    }
}

/// An `llvm::SmallVector` of callbacks. Its own storage follows it.
#[repr(C)]
struct Callbacks {
    first: *mut Callback,
    length: u32,
    capacity: u32,
}

/// A pass manager starts with a `std::vector` of pointers to its passes.
#[repr(C)]
struct PassManager {
    begin: *mut *mut usize,
    end: *mut *mut usize,
}

/// Where a `PassBuilder` keeps the extension point's callbacks, in words. IREE is given a
/// builder that is empty but for one list, at each place in turn, until it calls what is in it.
fn callbacks_offset(iree: &Library) -> Result<usize, Error> {
    const MOST_WORDS: usize = 1024;
    static OFFSET: OnceLock<Option<usize>> = OnceLock::new();
    unsafe extern "C" fn note(callback: *const Callback, _: *mut PassManager) {
        // SAFETY: the data is the address of `called`.
        unsafe { *(*callback).data[0] = 1 };
    }
    type InvokeAll = unsafe extern "C" fn(*mut usize, *mut usize, u64, u32);
    // SAFETY: it takes the builder, a pass manager, and two values that it only passes on.
    let invoke_all = unsafe { iree.function::<InvokeAll>(Symbol::InvokeLast)? };
    let is_at = |&offset: &usize| {
        let mut called = 0;
        let mut callback = Callback::new([&raw mut called, null_mut()], note);
        let list = Callbacks {
            first: &raw mut callback,
            length: 1,
            capacity: 1,
        };
        let mut builder = [0; MOST_WORDS + 2];
        // SAFETY: IREE only reads its list, which is empty until ours lies on it.
        unsafe {
            builder
                .as_mut_ptr()
                .add(offset)
                .cast::<Callbacks>()
                .write(list);
            invoke_all(builder.as_mut_ptr(), [0; 8].as_mut_ptr(), 0, 0);
        }
        called == 1
    };
    let offset = *OFFSET.get_or_init(|| (0..MOST_WORDS).find(is_at));
    assume(offset.is_some(), "PassBuilder").map(|()| offset.unwrap_or_default())
}

/// What IREE calls on a pass plugin.
///
/// # Safety
///
/// `builder` must be one of IREE's.
pub unsafe extern "C" fn register(builder: *mut usize) {
    // SAFETY: in every IREE that loads pass plugins, a builder starts with its target.
    unsafe { add_callback(builder, *builder as *mut usize) };
}

/// Adds our callback to a `PassBuilder`, unless it has it.
unsafe fn add_callback(builder: *mut usize, target: *mut usize) {
    // SAFETY: the offset is IREE's own, and the list grows as a SmallVector does, by malloc.
    catch_failure(|| unsafe {
        let list = builder
            .add(callbacks_offset(library()?)?)
            .cast::<Callbacks>();
        let Callbacks {
            mut first,
            length,
            capacity,
        } = list.read();
        assume(length <= capacity && capacity < 1024, "a list of callbacks")?;
        let count = length as usize;
        let is_ours = |index| ptr::fn_addr_eq((*first.add(index)).invoke, add_passes as Invoke);
        if (0..count).any(is_ours) {
            return Ok(());
        }
        if length == capacity {
            let larger = libc::calloc(count + 1, size_of::<Callback>()).cast::<Callback>();
            assert!(!larger.is_null(), "out of memory");
            larger.copy_from(first, count);
            if first != list.add(1).cast() {
                libc::free(first.cast());
            }
            first = larger;
        }
        first
            .add(count)
            .write(Callback::new([builder, target], add_passes));
        let (length, capacity) = (length + 1, capacity.max(length + 1));
        list.write(Callbacks {
            first,
            length,
            capacity,
        });
        Ok(())
    });
}

/// Only IREE can make a pass. So it makes an `invalidate<all>`, which is then made to run ours.
unsafe extern "C" fn add_passes(callback: *const Callback, manager: *mut PassManager) {
    type Parse = unsafe extern "C" fn(*mut usize, *mut usize, *mut PassManager, *const u8, usize);
    // SAFETY: the callback holds its builder and target. Each layout is checked before it is written to.
    catch_failure(|| unsafe {
        let (iree, [builder, target]) = (library()?, (*callback).data);
        let parse = iree.function::<Parse>(Symbol::ParsePipeline)?;
        let add = |passes: &str| {
            // An llvm::Error is a pointer, whose lowest bit may say that it is unchecked.
            let mut error = 0;
            parse(&mut error, builder, manager, passes.as_ptr(), passes.len());
            (error <= 1)
                .then_some(())
                .ok_or_else(|| Error::Iree(format!("it lacks one of the passes {passes}")))
        };

        let vtable = iree.find(Symbol::TargetVtable)?.start + VTABLE_HEADER;
        assume(
            !target.is_null() && *target == vtable,
            "PassBuilder's target",
        )?;

        let job = Job::from_environment()?;
        let [before, after] = job.passes_around();
        add(before)?;
        let size = || ((*manager).end as usize).wrapping_sub((*manager).begin as usize);
        let old_size = size();
        add("invalidate<all>")?;
        assume(size() == old_size.wrapping_add(WORD), "PassManager")?;
        let pass = *(*manager).end.sub(1);
        take_over(iree, pass)?;
        let mut passes = PASSES.lock().unwrap_or_else(PoisonError::into_inner);
        passes.insert(pass as usize, (target as usize, job));
        add(after)
    });
}

fn original_run(iree: &Library) -> Symbol {
    match iree.find(Symbol::PassRunImpl) {
        Ok(_) => Symbol::PassRunImpl,
        Err(_) => Symbol::PassRun,
    }
}

/// Points the pass at [`run`]. Up to LLVM 23 it has a vtable, and later its own function pointers.
unsafe fn take_over(iree: &Library, pass: *mut usize) -> Result<(), Error> {
    const MOST_WORDS: usize = 6;
    static VTABLE: OnceLock<Vec<usize>> = OnceLock::new();
    let symbol = original_run(iree);
    let (original, ours) = (iree.find(symbol)?.start, run as *const () as usize);
    // SAFETY: the pass starts with one or the other, and the search stops at the first that fits.
    unsafe {
        if symbol == Symbol::PassRunImpl {
            let place = (0..MOST_WORDS).find(|&index| *pass.add(index) == original);
            place.inspect(|&index| *pass.add(index) = ours);
            return assume(place.is_some(), "a pass");
        }
        let vtable = iree.find(Symbol::PassVtable)?;
        assume(*pass == vtable.start + VTABLE_HEADER, "a pass")?;
        let entries = vtable.step_by(WORD).map(|entry| *(entry as *const usize));
        let copy = VTABLE.get_or_init(|| {
            entries
                .map(|entry| if entry == original { ours } else { entry })
                .collect()
        });
        assume(copy.contains(&ours), "a pass's vtable")?;
        *pass = copy.as_ptr() as usize + VTABLE_HEADER;
    }
    Ok(())
}

/// Returns, as the pass whose place it took, that no analysis is preserved.
unsafe extern "C" fn run(
    result: *mut usize,
    pass: *mut usize,
    module: *mut usize,
    analyses: *mut usize,
) -> *mut usize {
    type Run = unsafe extern "C" fn(*mut usize, *mut usize, *mut usize, *mut usize);
    HAS_RUN.store(true, Ordering::Relaxed);
    catch_failure(|| {
        let iree = library()?;
        let entry =
            (PASSES.lock().unwrap_or_else(PoisonError::into_inner)).remove(&(pass as usize));
        let (target, job) = entry.ok_or_else(|| Error::Iree("it ran one pipeline twice".into()))?;
        // SAFETY: these are the arguments of a module pass, and the target of its pipeline.
        unsafe {
            job.run(&IreeModule::new(
                iree,
                module,
                analyses,
                target as *mut usize,
            ))?;
            iree.function::<Run>(original_run(iree))?(result, pass, module, analyses);
        }
        Ok(())
    });
    result
}
