//! The C++ shim's functions. Every pointer must be a live object of the kind that its name says.

use std::ffi::{c_char, c_int, c_void};

use llvm_sys::prelude::{
    LLVMBasicBlockRef as Block, LLVMModuleRef as Module, LLVMValueRef as Value,
};

pub enum Loops {}
pub enum Loop {}
pub enum Location {}

/// Bytes that LLVM owns. The pointer is never null.
#[repr(C)]
pub struct Text(*const u8, usize);

impl Text {
    /// # Safety
    ///
    /// What owns the text must live for `'a`.
    pub unsafe fn bytes<'a>(&self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

#[repr(C)]
pub struct Operation {
    pub name: Text,
    pub constant: u64,
    pub bits: u32,
    pub elements: u32,
    pub variables: u32,
    pub has_constant: bool,
    pub is_float: bool,
    pub is_approximate: bool,
    pub may_contract: bool,
    pub has_effects: bool,
    pub is_reducible: bool,
}

#[repr(C)]
pub struct Frame {
    pub directory: Text,
    pub file: Text,
    pub line: u32,
    pub column: u32,
    pub caller: *mut Location,
}

#[repr(C)]
pub struct Access {
    pub at: Value,
    pub pointer: Value,
    pub object: Value,
    pub lane_offset: Value,
    pub bytes: u32,
    pub alignment: u32,
    pub kind: u32,
    pub space: u32,
    pub start: i32,
    pub is_increment: bool,
    pub is_narrow: bool,
    pub located: Value,
}

unsafe extern "C" {
    /// Fills a `PassPluginLibraryInfo`.
    #[link_name = env!("GPUPGO_DESCRIBE")]
    pub fn gpupgo_describe(info: *mut c_void, version: *const c_char);

    pub fn gpupgo_error(module: Module, message: *const c_char);
    /// Adds the global to `llvm.used`.
    pub fn gpupgo_keep(global: Value);
    pub fn gpupgo_add_constructor(function: Value, priority: c_int);
    /// Erases the variable, the calls that take it, and the structures that point to it.
    pub fn gpupgo_erase_with_users(variable: Value);
    pub fn gpupgo_drop_dead_users(constant: Value);
    /// The pointer without its casts and constant offsets.
    pub fn gpupgo_strip_offset(module: Module, pointer: Value, offset: *mut i64) -> Value;
    pub fn gpupgo_upper_bound(module: Module, integer: Value) -> u64;
    /// Moves the instruction and all after it to a new block, which the old one branches to.
    pub fn gpupgo_split_before(instruction: Value) -> Block;
    pub fn gpupgo_live_words(function: Value, divergent_only: bool) -> u32;
    /// Marks the loop that the branch closes as not to be unrolled.
    pub fn gpupgo_keep_rolled(latch: Value);
    /// Moves the entry block's static allocas to its top.
    pub fn gpupgo_gather_allocas(function: Value);
    pub fn gpupgo_allocas_to_registers(function: Value, allocas: *const Value, count: usize);
    /// Inlines the call if LLVM can, and leaves it otherwise.
    pub fn gpupgo_inline(call: Value);
    pub fn gpupgo_read_annotations(module: Module);
    pub fn gpupgo_annotate(kernel: Value, key: *const c_char, number: u32);

    /// Whether the function is only ever called plainly, and returns at most so many bytes.
    pub fn gpupgo_can_add_results(function: Value, most_bytes: u64) -> bool;
    /// Moves the body that has this one return into a new internal function. That first takes
    /// arguments in place of the `initial` instructions, and returns a structure of the `last`
    /// values and then the old result. All calls go to it, with zeros, and so does the old function.
    pub fn gpupgo_add_results(
        only_return: Value,
        initial: *const Value,
        last: *const Value,
        count: usize,
    ) -> Value;
    /// `result` is the matching argument of such a call plus something. If it is only added to an earlier
    /// value, passes that value instead.
    pub fn gpupgo_add_in_callee(result: Value);

    pub safe fn gpupgo_raw_version() -> u64;
    pub fn gpupgo_warning(module: Module, profile: *const c_char, message: *const c_char);
    /// At an instruction or a function.
    pub fn gpupgo_remark(at: Value, name: *const c_char, message: *const c_char);
    pub fn gpupgo_has_profile(function: Value) -> bool;
    pub fn gpupgo_has_run(function: Value) -> bool;
    pub fn gpupgo_has_stale_profile(function: Value) -> bool;
    pub fn gpupgo_has_summary(module: Module) -> bool;
    /// How many of the functions the indexed profile has under the front end's names.
    pub fn gpupgo_count_known(profile: *const c_char, all: *const Value, count: usize) -> usize;
    /// Calls `take` with `into`, and each function's name in the indexed profile and its length.
    /// Says whether any has a value site.
    pub fn gpupgo_each_name(
        profile: *const c_char,
        take: unsafe extern "C" fn(*mut c_void, *const u8, usize),
        into: *mut c_void,
    ) -> bool;
    /// Sets one of LLVM's options for this process, unless the user has.
    pub fn gpupgo_default_option(name: *const c_char, value: *const c_char);
    /// Compiles a copy of the kernels. If that works, calls `take` with `into`, the assembly, and how
    /// often each line of its `.loc` directives ran, each with its length.
    pub fn gpupgo_trial_assembly(
        module: Module,
        kernels: *const Value,
        count: usize,
        take: unsafe extern "C" fn(*mut c_void, *const u8, usize, *const f64, usize),
        into: *mut c_void,
    );
    /// Fails unless it has just so many.
    pub fn gpupgo_get_weights(terminator: Value, weights: *mut u32, count: usize) -> bool;
    pub fn gpupgo_set_weights(instruction: Value, weights: *const u32, count: usize);
    /// Moves the case into a conditional branch before the switch, and returns that.
    pub fn gpupgo_test_case_first(switch: Value, case: u32) -> Value;

    pub fn gpupgo_forbid_peeling(function: Value);
    pub fn gpupgo_case_value(switch: Value, case: u32) -> Value;
    /// Sets the flags of those users whose first operand is proved uniform.
    pub fn gpupgo_find_uniform(
        function: Value,
        users: *const Value,
        count: usize,
        flags: *mut bool,
    );

    pub fn gpupgo_read_operation(instruction: Value, into: *mut Operation);
    /// Fails unless the condition compares a value with a constant.
    pub fn gpupgo_read_comparison(condition: Value, predicate: *mut Text, limit: *mut f64) -> bool;
    /// The successor that just those lanes take whose `step` is 1, or else -1.
    pub fn gpupgo_arm_where(step: Value, terminator: Value) -> c_int;
    /// Of an instruction or a function. It may be null.
    pub fn gpupgo_location(at: Value) -> *mut Location;
    pub fn gpupgo_read_location(location: *mut Location, into: *mut Frame);
    pub fn gpupgo_is_written_loop(latch: Value) -> bool;
    /// Calls `take` with `into`, and each access in the order of the function's text.
    pub fn gpupgo_each_access(
        function: Value,
        take: unsafe extern "C" fn(*mut c_void, *const Access),
        into: *mut c_void,
    );

    pub fn gpupgo_loops_new(function: Value) -> *mut Loops;
    pub fn gpupgo_loops_delete(all: *mut Loops);
    pub fn gpupgo_loops_preorder(all: *mut Loops, count: *mut usize) -> *const *mut Loop;
    pub fn gpupgo_loop_around(all: *mut Loops, block: Block) -> *mut Loop;
    pub fn gpupgo_common_dominator(all: *mut Loops, a: Block, b: Block) -> Block;
    pub fn gpupgo_loop_parent(this: *mut Loop) -> *mut Loop;
    pub fn gpupgo_loop_header(this: *mut Loop) -> Block;
    pub fn gpupgo_loop_preheader(this: *mut Loop) -> Block;
    /// `u64::MAX` if there is no bound.
    pub fn gpupgo_loop_most_backedges(all: *mut Loops, this: *mut Loop) -> u64;
    /// The loop must have a preheader. `backedges` is set to the count if that is a constant.
    pub fn gpupgo_loop_is_counted(
        all: *mut Loops,
        this: *mut Loop,
        exiting: Block,
        backedges: *mut Value,
    ) -> bool;
    /// The loop must be counted.
    pub fn gpupgo_loop_backedges(all: *mut Loops, this: *mut Loop, exiting: Block) -> Value;

    /// Whether the latch compares a variable that moves by a constant with a fixed limit.
    pub fn gpupgo_loop_can_be_strip_mined(this: *mut Loop) -> bool;
    /// Strip-mines such a loop by at most so many iterations. Returns the branch that ends a new
    /// block, which runs between two strips. The analysis then holds only for loops apart from it.
    pub fn gpupgo_loop_strip_mine(this: *mut Loop, iterations: u32) -> Value;
}
