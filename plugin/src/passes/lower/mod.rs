//! `gpupgo-lower`: turns LLVM's profile intrinsics into calls of the helper, and adds the table.
//!
//! ```llvm
//! call void @llvm.instrprof.increment(ptr @__profn_f, i64 HASH, i32 3, i32 1)
//! ; becomes
//! call void @__llvm_profile_instrument_gpu(ptr <cell 1 of f>, ptr null, i64 1)
//! ```
//!
//! Run it with `opt -load-pass-plugin=libgpupgo.so -passes=gpupgo-lower`. It leaves control flow
//! alone, so it may run between two passes without invalidating what they know.

mod unsectioned;

use std::collections::{HashMap, HashSet};

use gpupgo_format::names;
use gpupgo_format::table::Record;
use gpupgo_plan::options::Options;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, GlobalValue, IntValue};
use log::debug;

use crate::error::Error;
use crate::helper::{self, Helper};
use crate::llvm::{
    Call, Callee, Emit, FunctionExt, GlobalExt, ModuleExt, constant_elements, constant_u64,
    has_uses,
};
use crate::passes::branches::{self, Branches};
use crate::passes::call_targets::{self, Site};
use crate::passes::coverage::Mappings;
use crate::passes::increments::{INTRINSIC_PREFIX, UNUSED_NAMES, name_of};
use crate::passes::profile_kind;
use crate::table::{Contents, ModuleTable};
use crate::target::Target;

const MAPPED_FILES: &str = "__llvm_coverage_mapping";

/// Clang names this after a hash of the file's path and its command line.
const UNIT_ID_PREFIX: &str = "__hip_cuid_";

pub fn run(
    module: &Module,
    target: &dyn Target,
    mappings: &Mappings,
    options: Options,
) -> Result<bool, Error> {
    // The compiler goes on after an error, and its own lowering can crash on GPU code.
    lower(module, target, mappings, options).inspect_err(|_| {
        for call in intrinsics(module)
            .into_iter()
            .flat_map(FunctionExt::call_sites)
        {
            call.0.erase_from_basic_block();
        }
    })
}

fn intrinsics<'ctx>(module: &Module<'ctx>) -> Vec<FunctionValue<'ctx>> {
    let prefix = INTRINSIC_PREFIX.as_bytes();
    let functions = module.get_functions();
    (functions.filter(|function| function.get_name().to_bytes().starts_with(prefix))).collect()
}

fn lower(
    module: &Module,
    target: &dyn Target,
    mappings: &Mappings,
    options: Options,
) -> Result<bool, Error> {
    profile_kind::check(module)?;
    let intrinsics = intrinsics(module);
    let unused_names = module.get_global(UNUSED_NAMES);
    if unused_names.is_none() && !intrinsics.iter().any(|&intrinsic| has_uses(intrinsic)) {
        return Ok(false);
    }

    let mut found = Found::default();
    for call in module.get_functions().flat_map(FunctionExt::calls) {
        found.read(module, call)?;
    }
    let call_sites = found.declare_value_sites(module)?;
    found.size_bitmaps(module)?;
    let listed = unused_names.and_then(GlobalValue::get_initializer);
    for name in listed.map_or_else(Vec::new, constant_elements) {
        found.names.extend(name_of(module, name));
    }

    let mut branches = Branches::new(profile_kind::placement(module), target.wave_size());
    if branches::are_requested(module, options) {
        found.find_branches(module, mappings, &mut branches)?;
        found.first_uniform = profile_kind::has_uniform_counters(module)
            .then(|| u64::from(found.counter_count) + branches.counter_count());
    }

    if !found.names.is_empty() {
        let table = found.create_table(module, target, &branches)?;
        if let Some(cells) = table.cells() {
            found.call_helper(module, cells)?;
            branches.mark(module, cells, found.counter_count.into());
            if options.promote {
                helper::let_carry(Helper::Instrument.declare(module)?, true);
                branches::let_carry(module);
            }
        }
        found.set_bits(module, &table)?;
        call_targets::lower(module, &table, &found.records, &call_sites)?;
    }
    let calls = found.increments.iter().map(|increment| increment.call);
    for call in calls
        .chain(found.value_sites)
        .chain(found.bitmap_sizes)
        .chain(found.test_vectors)
    {
        call.0.erase_from_basic_block();
    }
    // At -O0 nothing else would remove the names, and the code object would export them.
    let variables = found.names.into_iter().map(|(variable, _)| variable);
    let mut seen = HashSet::new();
    for variable in unused_names.into_iter().chain(variables) {
        if seen.insert(variable) {
            variable.erase_if_unused();
        }
    }
    intrinsics
        .into_iter()
        .for_each(FunctionExt::erase_if_unused);
    Ok(true)
}

struct Increment<'ctx> {
    call: Call<'ctx>,
    counter: u32,
    step: Option<IntValue<'ctx>>,
}

#[derive(Default)]
struct Found<'ctx> {
    records: Vec<Record>,
    /// For a name's variable, the index of its record and of its first counter.
    functions: HashMap<GlobalValue<'ctx>, (usize, u32)>,
    counter_count: u32,
    /// With wave data, LLVM's uniform counters follow the branches': one for each of the records'.
    first_uniform: Option<u64>,
    names: Vec<(GlobalValue<'ctx>, Vec<u8>)>,
    increments: Vec<Increment<'ctx>>,
    value_sites: Vec<Call<'ctx>>,
    bitmap_sizes: Vec<Call<'ctx>>,
    test_vectors: Vec<Call<'ctx>>,
}

impl<'ctx> Found<'ctx> {
    fn read(&mut self, module: &Module<'ctx>, call: Call<'ctx>) -> Result<(), Error> {
        let Callee::Function(callee) = call.callee() else {
            return Ok(());
        };
        match (callee.get_name().to_bytes()).strip_prefix(INTRINSIC_PREFIX.as_bytes()) {
            None => {}
            Some(b"increment") => self.read_increment(module, call, None)?,
            Some(b"increment.step") => {
                let step = call.argument(4).into_int_value();
                self.read_increment(module, call, Some(step))?;
            }
            Some(b"value.profile") => self.value_sites.push(call),
            Some(b"mcdc.parameters") => self.bitmap_sizes.push(call),
            Some(b"mcdc.tvbitmap.update") => self.test_vectors.push(call),
            Some(_) => {
                let intrinsic = callee.name();
                return Err(Error::Intrinsic { intrinsic });
            }
        }
        Ok(())
    }

    /// The record and the first counter of the function that the intrinsic names, once it counts.
    fn function_of(&self, module: &Module<'ctx>, call: Call<'ctx>) -> Option<(usize, u32)> {
        let (name, _) = module.locate(call.argument(0).into_pointer_value())?;
        self.functions.get(&name).copied()
    }

    fn read_increment(
        &mut self,
        module: &Module<'ctx>,
        call: Call<'ctx>,
        step: Option<IntValue<'ctx>>,
    ) -> Result<(), Error> {
        let (hash, count, index) = (number(call, 1)?, number(call, 2)?, number(call, 3)?);
        let (record, first) = match self.function_of(module, call) {
            Some(known) => known,
            None => {
                let (variable, name) = name_of(module, call.argument(0))
                    .ok_or_else(|| bad(call, "does not name its function by a constant string"))?;
                let record = Record {
                    name_ref: names::name_ref(&name).into(),
                    function_hash: hash.into(),
                    counter_count: (count as u32).into(),
                    ..Record::default()
                };
                let place = (self.records.len(), self.add_record(record)?);
                self.names.push((variable, name));
                self.functions.insert(variable, place);
                place
            }
        };
        if index >= self.records[record].counter_count.get().into() {
            return Err(bad(call, "has an index past its function's counters"));
        }
        let counter = first + index as u32;
        self.increments.push(Increment {
            call,
            counter,
            step,
        });
        Ok(())
    }

    /// Returns those of indirect calls. The others stay empty, but `-fprofile-use` warns without them.
    fn declare_value_sites(&mut self, module: &Module<'ctx>) -> Result<Vec<Site<'ctx>>, Error> {
        let mut of_calls = Vec::new();
        for &call in &self.value_sites {
            let Some((record, _)) = self.function_of(module, call) else {
                continue;
            };
            let (kind, index) = (number(call, 3)?, number(call, 4)?);
            let sites = self.records[record].value_sites.get_mut(kind as usize);
            let (Some(sites), Ok(count)) = (sites, u16::try_from(index + 1)) else {
                return Err(bad(call, "has a value site that a profile cannot hold"));
            };
            sites.set(sites.get().max(count));
            if kind == 0 {
                of_calls.push(Site {
                    call,
                    record,
                    index,
                });
            }
        }
        Ok(of_calls)
    }

    fn size_bitmaps(&mut self, module: &Module<'ctx>) -> Result<(), Error> {
        for &call in &self.bitmap_sizes {
            if let Some((record, _)) = self.function_of(module, call) {
                let bytes = number(call, 2)?.div_ceil(8);
                self.records[record].bitmap_size.set(bytes as u32);
            }
        }
        Ok(())
    }

    /// Turns each MC/DC update into a call that sets its test vector's bit.
    fn set_bits(&self, module: &Module<'ctx>, table: &ModuleTable<'_, 'ctx>) -> Result<(), Error> {
        let mut bits = 0u32;
        let mut starts = Vec::with_capacity(self.records.len());
        for record in &self.records {
            starts.push(bits);
            let own = record.bitmap_size.get().checked_mul(8);
            bits = own
                .and_then(|own| bits.checked_add(own))
                .ok_or(Error::TooManyCounters)?;
        }
        let bitmaps = (bits > 0).then(|| table.add_bitmaps(bits / 8).as_pointer_value());
        for &call in &self.test_vectors {
            let (Some((record, _)), Some(bitmaps)) = (self.function_of(module, call), bitmaps)
            else {
                return Err(bad(call, "sets a bit of a function that has no bitmap"));
            };
            let emit = Emit::before(module, call.0);
            let vector = emit.load_i32(call.argument(3).into_pointer_value());
            let index = emit.add(vector, u64::from(starts[record]) + number(call, 2)?);
            emit.call(
                Helper::SetBit.declare(module)?,
                &[bitmaps.into(), index.into()],
            );
            emit.finish();
        }
        Ok(())
    }

    /// Returns its first counter.
    fn add_record(&mut self, record: Record) -> Result<u32, Error> {
        let first = self.counter_count;
        let end = first.checked_add(record.counter_count.get());
        self.counter_count = end.ok_or(Error::TooManyCounters)?;
        self.records.push(record);
        Ok(first)
    }

    /// Only functions that LLVM counts have theirs counted, which leaves out system headers.
    fn find_branches(
        &self,
        module: &Module<'ctx>,
        mappings: &Mappings,
        branches: &mut Branches<'ctx>,
    ) -> Result<(), Error> {
        for increments in (self.increments).chunk_by(|a, b| a.call.caller() == b.call.caller()) {
            let call = increments[0].call;
            if let Some((record, _)) = self.function_of(module, call) {
                let hash = self.records[record].function_hash.get();
                branches.add(module, mappings, call.caller(), &self.names[record].1, hash)?;
            }
        }
        Ok(())
    }

    fn create_table<'m>(
        &self,
        module: &'m Module<'ctx>,
        target: &dyn Target,
        branches: &Branches,
    ) -> Result<ModuleTable<'m, 'ctx>, Error> {
        let names = names::encode(self.names.iter().map(|(_, name)| &name[..]));
        let id = module_id(module, &names);
        let before = self
            .first_uniform
            .unwrap_or_else(|| branches.counter_count());
        let counters = before + u64::from(self.counter_count);
        let counters = u32::try_from(counters).map_err(|_| Error::TooManyCounters)?;
        let functions = self.records.len();
        debug!("table {id}: {functions} functions, {counters} counters");
        let contents = Contents {
            id: &id,
            profile_version: profile_kind::profile_version(module),
            wave_size: target.wave_size(),
            records: &self.records,
            counter_count: counters,
            names: &names,
            branches: &branches.description(),
        };
        if !target.keeps_sections() {
            unsectioned::name_parts(module, &id);
        } else if let Some(mapping) = module.get_global(MAPPED_FILES) {
            // The assembler, which -save-temps runs, refuses to keep a private symbol.
            mapping.set_linkage(Linkage::Internal);
        }
        ModuleTable::create(module, &contents)
    }

    fn call_helper(&self, module: &Module<'ctx>, cells: GlobalValue<'ctx>) -> Result<(), Error> {
        let helper = Helper::Instrument.declare(module)?;
        for increment in &self.increments {
            let emit = Emit::before(module, increment.call.0);
            let step = increment.step.unwrap_or_else(|| emit.i64(1));
            let cell = |first| cells.at((first + u64::from(increment.counter)) * CELL_BYTES);
            let call = helper::instrument(&emit, helper, cell(0), step);
            if let Some(first) = self.first_uniform {
                call.0.set_operand(1, emit.in_space(cell(first), 0));
            }
            emit.finish();
        }
        Ok(())
    }
}

/// Tells apart the modules that are linked into one code object. It is a valid PTX identifier.
fn module_id(module: &Module, names: &[u8]) -> String {
    let mut key = [module.get_source_file_name().to_bytes(), names].concat();
    for global in module.get_globals() {
        let name = global.get_name().to_bytes();
        key.extend(
            name.strip_prefix(UNIT_ID_PREFIX.as_bytes())
                .unwrap_or_default(),
        );
    }
    format!("{:016x}", names::name_ref(&key))
}

fn number(call: Call, index: u32) -> Result<u64, Error> {
    constant_u64(call.argument(index))
        .ok_or_else(|| bad(call, "has an operand that is not constant"))
}

fn bad(call: Call, problem: &'static str) -> Error {
    let function = call.caller().name();
    Error::Increment { function, problem }
}
