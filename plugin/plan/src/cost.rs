//! About how many machine instructions an instruction of LLVM's IR becomes.
//!
//! A cost is needed before there is machine code, and without our own counting in it. So it comes from
//! this table, which follows what the back ends emit.

use crate::processor::{Family, Processor};

/// An instruction, as far as its cost depends on it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operation<'a> {
    /// The opcode, or the intrinsic without its types. `indexedelement` reads or writes a vector at a
    /// variable index.
    pub name: &'a str,
    /// Of the widest element among its result and its first operand.
    pub bits: u32,
    pub elements: u32,
    pub is_float: bool,
    /// It may be less exact than IEEE 754 asks.
    pub is_approximate: bool,
    /// Its second operand, if that is a constant integer.
    pub constant: Option<u64>,
    /// The operands that are not constant, not counting the first.
    pub variables: u32,
    /// It becomes a part of another, as a product does of a fused multiply-add.
    pub is_absorbed: bool,
    /// It needs the result of one of the last few instructions.
    pub is_dependent: bool,
    /// For a load, those before it in its block.
    pub earlier_loads: u32,
    /// For an atomic, the lanes whose operands are first combined, one after another.
    pub reduced_lanes: u32,
    /// For a phi, that of its loop.
    pub branch: Branch,
}

/// What a branch must do about the lanes that are active.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Branch {
    #[default]
    Uniform,
    Divergent,
    /// It leaves a loop before the loop's end, and some lanes may go on.
    EarlyExit,
    /// It ends an iteration of such a loop.
    AfterEarlyExit,
}

/// What a function spends before its first instruction. A kernel fetches its arguments.
pub fn prologue(is_kernel: bool, parameters: u32) -> f32 {
    if is_kernel {
        3.0 + parameters.min(16) as f32 / 2.0
    } else {
        2.0
    }
}

/// The iterations assumed of a loop that has no counter and no known trip count.
pub const USUAL_ITERATIONS: u32 = 8;

/// Beside 1 for the other edge, the likelihood of an edge that is nearly always taken.
pub const LIKELY: u16 = 255;

pub fn instructions(operation: Operation, processor: &Processor) -> f32 {
    if operation.is_absorbed {
        return 0.0;
    }
    let family = processor.family;
    let is_amd = family != Family::Nvidia;
    // AMD's code waits for memory with an instruction of its own, which many loads can share.
    let wait = if is_amd {
        1.0 - operation.earlier_loads.min(10) as f32 / 10.0
    } else {
        0.0
    };
    let pieces = (operation.bits * operation.elements).div_ceil(128).max(1) as f32;
    let variables = operation.variables as f32;
    let own = match operation.name {
        "load" => return pieces + wait,
        "store" => return pieces,
        "atomicrmw" if operation.reduced_lanes > 0 => {
            return 7.0 + 6.5 * operation.reduced_lanes as f32;
        }
        "atomicrmw" | "cmpxchg" => return 2.0 + wait,
        "br" | "switch" => return of_branch(operation.branch, family) * (1.0 + variables / 3.0),
        "call" => return 6.0 + variables,
        "llvm.amdgcn.s.barrier" => return 2.0,
        // Each element is compared with the index, and selected.
        "indexedelement" => return 2.5 * operation.elements as f32,
        "phi" if operation.branch == Branch::EarlyExit => return 1.0,
        // It is a copy on about half of the edges.
        "phi" => return 0.5,
        _ if operation.is_float => of_float(operation, is_amd),
        _ => of_integer(operation, family),
    };
    let can_pair = operation.bits == 32
        && matches!(
            operation.name,
            "fadd" | "fsub" | "fmul" | "llvm.fmuladd" | "llvm.fma"
        );
    let share = match family {
        _ if processor.pairs_arithmetic && can_pair && !operation.is_dependent => 0.55,
        // RDNA's code tells the scheduler of each dependency between neighbours.
        Family::Rdna if operation.is_dependent => 1.35,
        // CDNA waits for the comparison.
        Family::Gcn if operation.is_dependent && operation.name == "select" => 1.7,
        _ => 1.0,
    };
    own * share * operation.elements as f32
}

/// AMD's code keeps the masks of the lanes that wait in scalar registers, and joins them by hand.
fn of_branch(branch: Branch, family: Family) -> f32 {
    match (branch, family) {
        (Branch::Uniform, _) => 1.0,
        (_, Family::Nvidia) => 2.0,
        (Branch::Divergent, _) => 3.7,
        (Branch::EarlyExit, _) => 10.5,
        (Branch::AfterEarlyExit, _) => 6.0,
    }
}

fn is_free(name: &str) -> bool {
    const STARTS: [&str; 9] = [
        "llvm.assume",
        "llvm.lifetime",
        "llvm.experimental.noalias",
        "llvm.invariant",
        "llvm.dbg",
        "llvm.sideeffect",
        "llvm.amdgcn.workgroup.id",
        "llvm.amdgcn.implicitarg",
        "llvm.amdgcn.dispatch",
    ];
    const NAMES: [&str; 15] = [
        "alloca",
        "bitcast",
        "addrspacecast",
        "ptrtoint",
        "inttoptr",
        "trunc",
        "freeze",
        "fence",
        "fneg",
        "llvm.fabs",
        "extractelement",
        "insertelement",
        "shufflevector",
        "extractvalue",
        "insertvalue",
    ];
    NAMES.contains(&name) || STARTS.iter().any(|start| name.starts_with(start))
}

fn of_float(operation: Operation, is_amd: bool) -> f32 {
    let is_double = operation.bits == 64;
    match operation.name {
        name if is_free(name) => 0.0,
        "fdiv" | "frem" if is_double => 11.0,
        "fdiv" | "frem" if operation.is_approximate => 2.0,
        "fdiv" | "frem" => 10.0,
        "llvm.sqrt" if is_double => 17.0,
        "llvm.sqrt" if operation.is_approximate => 2.0,
        "llvm.sqrt" if is_amd => 16.0,
        "llvm.nvvm.sqrt.f" | "llvm.nvvm.sqrt.rn.f" | "llvm.nvvm.rcp.rn.f" | "llvm.sqrt" => 9.0,
        "llvm.nvvm.div.rn.f" | "llvm.nvvm.div.rn.d" | "llvm.nvvm.rcp.rn.d" => 11.0,
        "llvm.nvvm.sqrt.rn.d" => 17.0,
        "llvm.exp" | "llvm.exp10" | "llvm.log" | "llvm.log10" if !operation.is_approximate => 13.0,
        "llvm.exp2" | "llvm.log2" if !operation.is_approximate => 6.0,
        "llvm.exp" | "llvm.exp10" | "llvm.log" | "llvm.log10" | "llvm.sin" | "llvm.cos" => 2.0,
        "llvm.round" => 6.0,
        "select" if is_double => 2.0,
        _ => 1.0,
    }
}

fn of_integer(operation: Operation, family: Family) -> f32 {
    let words = operation.bits.div_ceil(32).max(1) as f32;
    let is_wide = operation.bits > 32;
    let is_shift = operation.constant.is_some_and(u64::is_power_of_two);
    match operation.name {
        name if is_free(name) => 0.0,
        "getelementptr" if operation.variables == 0 => words / 2.0,
        "getelementptr" if is_wide && family == Family::Rdna => 2.0 * operation.variables as f32,
        "getelementptr" if is_wide && family == Family::Gcn => 1.2 * operation.variables as f32,
        "getelementptr" => operation.variables as f32,
        "mul" if is_shift => 1.0,
        "mul" => words * words,
        "udiv" | "urem" if is_shift => 1.0,
        "sdiv" | "srem" if is_shift => 4.0 * words,
        "udiv" | "sdiv" if operation.constant.is_some() => 3.0 * words * words,
        "urem" | "srem" if operation.constant.is_some() => 5.0 * words * words,
        "udiv" | "urem" => 18.0 * words * words,
        "sdiv" | "srem" => 26.0 * words * words,
        "add" | "sub" | "and" | "or" | "xor" | "select" => words,
        "llvm.abs" | "llvm.ctlz" | "llvm.cttz" => 2.0 * words,
        "llvm.memcpy" | "llvm.memmove" => 2.0 * (operation.constant.unwrap_or(64) / 16 + 1) as f32,
        "llvm.memset" => (operation.constant.unwrap_or(64) / 16 + 1) as f32,
        _ => 1.0,
    }
}

/// Whether a comparison with `constant` usually holds, in a library whose branches have no counters.
/// Its tests single out huge, tiny and special values, so the answer is that for ordinary ones.
pub fn usually_holds(predicate: &str, constant: f64) -> Option<bool> {
    let is_below = match constant {
        16.0.. => Some(true),
        ..1e-3 if constant != 0.0 => Some(false),
        _ => None,
    };
    match predicate {
        "ord" | "ne" | "one" | "une" => Some(true),
        "uno" | "eq" | "oeq" | "ueq" => Some(false),
        "olt" | "ole" | "ult" | "ule" | "slt" | "sle" => is_below,
        _ => is_below.map(|it| !it),
    }
}
