//! Counts the targets of indirect calls.
//!
//! ```text
//! __gpupgo_count_target(site, address, slot_mask):
//!     entries = this wave's slot of the site
//!     probe from hash(address) for that address, or for a free entry to claim
//!     atomicrmw add the count of that entry, or of the last if the others are taken
//! ```
//!
//! Each lane adds for itself. That costs about as much as the call does.

use gpupgo_format::names::name_ref;
use gpupgo_format::table::{CallTarget, Record, SITE_ENTRIES};
use inkwell::AtomicRMWBinOp;
use inkwell::IntPredicate::{EQ, NE};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue};

use crate::error::Error;
use crate::helper::{self, FIBONACCI, Helper, parameter};
use crate::llvm::{Call, Emit, FunctionExt, GlobalExt, profile_name};
use crate::table::ModuleTable;
use crate::target::Target;

const ENTRY_BYTES: u64 = size_of::<CallTarget>() as u64;
const SLOT_BYTES: u64 = SITE_ENTRIES * ENTRY_BYTES;

/// All sites of a module share this much, unless one slot of each takes more.
const BUDGET_BYTES: u64 = 1 << 20;
const MOST_SLOTS: u64 = 64;

/// An `llvm.instrprof.value.profile` of an indirect call.
pub struct Site<'ctx> {
    pub call: Call<'ctx>,
    pub record: usize,
    pub index: u64,
}

/// Puts a call of the helper before each of the `sites`.
pub fn lower<'ctx>(
    module: &Module<'ctx>,
    table: &ModuleTable<'_, 'ctx>,
    records: &[Record],
    sites: &[Site<'ctx>],
) -> Result<(), Error> {
    if sites.is_empty() {
        return Ok(());
    }
    let (mut firsts, mut count) = (Vec::new(), 0);
    for record in records {
        firsts.push(count);
        count += u64::from(record.value_sites[0].get());
    }
    let slots = 1
        << (BUDGET_BYTES / (count * SLOT_BYTES))
            .clamp(1, MOST_SLOTS)
            .ilog2();
    let entries = table.add_call_sites(count * slots * SLOT_BYTES, slots)?;
    let helper = Helper::CountTarget.declare(module)?;
    for site in sites {
        let emit = Emit::before(module, site.call.0);
        let own = entries.at((firsts[site.record] + site.index) * slots * SLOT_BYTES);
        let mask = emit.i32(slots as u32 - 1);
        emit.call(
            helper,
            &[own.into(), site.call.argument(2).into(), mask.into()],
        );
        emit.finish();
    }
    Ok(())
}

pub fn define<'ctx>(module: &Module<'ctx>, target: &dyn Target, function: FunctionValue<'ctx>) {
    const LAST: u64 = SITE_ENTRIES - 1;
    let mut emit = Emit::body_of(module, function);
    let [address, mask] = [1, 2].map(|index| parameter(function, index).into_int_value());
    let hash = |key| emit.lshr(emit.mul(key, FIBONACCI), 16);
    let slot = emit.mul(emit.and(hash(target.position(&emit)), mask), SLOT_BYTES);
    let entries = emit.offset(parameter(function, 0).into_pointer_value(), slot);
    let first = emit.lshr(emit.mul(hash(emit.to_i32(address)), LAST), 16);
    let entry = |emit: &Emit<'_, 'ctx>, index: IntValue<'ctx>, field: usize| {
        emit.offset(
            entries,
            emit.add(emit.mul(index, ENTRY_BYTES), field as u64),
        )
    };
    let index = emit.variable("index", first);
    emit.repeat("probe", |emit| {
        let here = emit.get(index);
        let key = entry(emit, here, std::mem::offset_of!(CallTarget, address));
        // A key is set once, so a stale 0 only costs an atomic.
        let loaded = emit.load_shared_i64(key);
        let owner = emit.variable("owner", loaded);
        emit.when(emit.compare(loaded, EQ, 0), "claim", |emit| {
            let old = emit.set_if_zero(key, address, target.device_scope());
            emit.set(owner, emit.select(emit.is_nonzero(old), old, address));
        });
        let is_taken = emit.compare(emit.get(owner), NE, address);
        let wraps = emit.compare(here, EQ, LAST - 1);
        let next = emit.select(wraps, emit.i32(0), emit.add(here, 1));
        let has_more = emit.compare(next, NE, first);
        let next = emit.select(has_more, next, emit.i32(LAST as u32));
        emit.set(index, emit.select(is_taken, next, here));
        emit.and(is_taken, has_more)
    });
    let count = entry(
        &emit,
        emit.get(index),
        std::mem::offset_of!(CallTarget, count),
    );
    target.accumulate(&emit, AtomicRMWBinOp::Add, count, emit.i64(1));
    emit.finish();
}

/// Belongs last, since the list keeps its functions alive. A module with no site has one too: under
/// `-fgpu-rdc` another may make the calls.
pub fn list_callees(module: &Module, target: &dyn Target) -> Result<(), Error> {
    let is_callee = |&it: &FunctionValue| {
        !target.is_kernel(it)
            && !helper::is_ours(&it.name())
            && it.as_global_value().is_used()
            && it.has_address_taken()
    };
    let tables = ModuleTable::all(module)?;
    if let Some(table) = tables.iter().find(|table| table.lacks_callees()) {
        let callees = module.get_functions().filter(is_callee);
        let named = |it| (it, name_ref(&profile_name(module, it)));
        table.set_callees(&Vec::from_iter(callees.map(named)));
    }
    Ok(())
}
