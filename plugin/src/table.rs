//! A module's offload section table, as global variables in its IR.

use std::mem::offset_of;

use gpupgo_format::kind::Kind;
use gpupgo_format::table::{self as layout, Record, Table, Tally, Term};
use gpupgo_plan::slots::{CELL_BYTES, LINE_BYTES, Layout};
use inkwell::GlobalVisibility;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, GlobalValue, PointerValue};
use zerocopy::{FromBytes, IntoBytes};

use crate::error::Error;
use crate::llvm::{GlobalExt, ModuleExt, constant_bytes, constant_elements, constant_u64};
use crate::target::GLOBAL_SPACE;

/// Where `llvm-cov` looks for the names of functions.
const NAMES_SECTION: &str = "__llvm_prf_names";

const FIELD_COUNT: usize = size_of::<Table>() / 8;

/// The index of one of the table's fields, which are all 64 bits wide.
macro_rules! field {
    ($name:ident) => {
        offset_of!(Table, $name) / 8
    };
}

const ADDRESS_FIELDS: [usize; 9] = [
    field!(cells),
    field!(terms),
    field!(records),
    field!(names),
    field!(bitmaps),
    field!(branches),
    field!(tallies),
    field!(call_sites),
    field!(callees),
];

/// What `gpupgo-lower` knows about a module.
pub struct Contents<'a> {
    pub id: &'a str,
    pub profile_version: u64,
    pub wave_size: u32,
    pub records: &'a [Record],
    pub counter_count: u32,
    pub names: &'a [u8],
    pub branches: &'a [u8],
}

pub struct ModuleTable<'m, 'ctx> {
    module: &'m Module<'ctx>,
    global: GlobalValue<'ctx>,
    id: String,
}

impl<'m, 'ctx> ModuleTable<'m, 'ctx> {
    /// Adds a table with one slot, in which each counter is a cell.
    pub fn create(module: &'m Module<'ctx>, contents: &Contents) -> Result<Self, Error> {
        let context = module.get_context();
        let fields = Vec::from_iter((0..FIELD_COUNT).map(|field| {
            if ADDRESS_FIELDS.contains(&field) {
                context.ptr_type(GLOBAL_SPACE.into()).into()
            } else {
                context.i64_type().into()
            }
        }));
        let ty = context.struct_type(&fields, false);
        let name = format!("{}{}", layout::SYMBOL_PREFIX, contents.id);
        let global = module.add_global(ty, Some(GLOBAL_SPACE.into()), &name);
        global.set_initializer(&ty.const_zero());
        global.set_constant(true);
        global.set_alignment(8);
        global.set_visibility(GlobalVisibility::Protected);
        global.keep();

        let id = contents.id.to_owned();
        let this = Self { module, global, id };
        let counters = u64::from(contents.counter_count);
        this.set_numbers(&[
            (field!(magic), layout::MAGIC),
            (field!(version), layout::VERSION),
            (field!(profile_version), contents.profile_version),
            (field!(wave_size), contents.wave_size.into()),
            (field!(counter_count), counters),
            (field!(record_count), contents.records.len() as u64),
            (field!(names_size), contents.names.len() as u64),
            (field!(branches_size), contents.branches.len() as u64),
        ]);
        this.set_data(field!(branches), "branches", contents.branches);
        this.set_data(field!(records), "records", contents.records.as_bytes());
        if let Some(names) = this.set_data(field!(names), "names", contents.names) {
            names.set_section(Some(NAMES_SECTION));
            // Linked with others, padding would end the section early for a reader.
            names.set_alignment(1);
        }
        this.set_cells(
            counters,
            counters,
            Layout::new(counters, counters, Some(1))?,
        );
        Ok(this)
    }

    /// The module's tables. It has several only if lowered modules were linked.
    pub fn all(module: &'m Module<'ctx>) -> Result<Vec<Self>, Error> {
        let mut tables = Vec::new();
        for global in module
            .get_globals()
            .filter(|global| !global.is_declaration())
        {
            let name = global.get_name().to_string_lossy().into_owned();
            let Some(id) = name.strip_prefix(layout::SYMBOL_PREFIX).map(str::to_owned) else {
                continue;
            };
            let this = Self { module, global, id };
            let fields = this.fields();
            let is_ours = fields.len() == FIELD_COUNT
                && (fields.iter().enumerate()).all(|(field, &value)| {
                    if ADDRESS_FIELDS.contains(&field) {
                        value.is_pointer_value()
                    } else {
                        constant_u64(value).is_some()
                    }
                })
                && this.number(field!(magic)) == layout::MAGIC
                && this.number(field!(version)) == layout::VERSION;
            if !is_ours {
                return Err(Error::Table { name });
            }
            tables.push(this);
        }
        Ok(tables)
    }

    pub fn counter_count(&self) -> u64 {
        self.number(field!(counter_count))
    }

    pub fn cell_count(&self) -> u64 {
        self.number(field!(cell_count))
    }

    pub fn has_slots(&self) -> bool {
        self.number(field!(slot_count)) > 1
    }

    pub fn has_tallies(&self) -> bool {
        self.number(field!(tally_count)) > 0
    }

    /// Whether each counter is still a cell, in one slot.
    pub fn awaits_promotion(&self) -> bool {
        self.number(field!(term_count)) == 0 && !self.has_slots() && self.cells().is_some()
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The description of the branches, if they are counted.
    pub fn branches(&self) -> Option<Vec<u8>> {
        self.data(field!(branches))
    }

    /// For each record, its first counter, and its name's reference with its hash.
    pub fn owners(&self) -> Vec<(u64, [u64; 2])> {
        let mut next = 0;
        let owner = |record: Record| {
            let first = next;
            next += u64::from(record.counter_count.get());
            (first, [record.name_ref.get(), record.function_hash.get()])
        };
        self.records().into_iter().map(owner).collect()
    }

    pub fn counters_of_records(&self) -> u64 {
        (self
            .records()
            .iter()
            .map(|it| u64::from(it.counter_count.get())))
        .sum()
    }

    fn records(&self) -> Vec<Record> {
        let bytes = self.data(field!(records)).unwrap_or_default();
        <[Record]>::ref_from_bytes(&bytes).map_or_else(|_| Vec::new(), <[_]>::to_vec)
    }

    fn data(&self, field: usize) -> Option<Vec<u8>> {
        let (variable, _) = self
            .module
            .locate(self.fields()[field].into_pointer_value())?;
        constant_bytes(variable.get_initializer()?)
    }

    /// Adds the `count` counters of the tallies, each with a cell, after all others.
    pub fn add_tallies(
        &self,
        stand_in: GlobalValue<'ctx>,
        tallies: &[Tally],
        count: u64,
    ) -> Result<(), Error> {
        let first = self.counter_count();
        let total = first + count;
        u32::try_from(total).map_err(|_| Error::TooManyCounters)?;
        self.set_cells(total, total, Layout::new(total, total, Some(1))?);
        let cells = self.cells().expect("the table has counters");
        stand_in.replace_with(cells.at(first * CELL_BYTES));
        self.set_numbers(&[
            (field!(counter_count), total),
            (field!(tally_count), tallies.len() as u64),
        ]);
        self.set_data(field!(tallies), "tallies", tallies.as_bytes());
        Ok(())
    }

    pub fn cells(&self) -> Option<GlobalValue<'ctx>> {
        let address = self.fields()[field!(cells)].into_pointer_value();
        Some(self.module.locate(address)?.0)
    }

    /// Adds the MC/DC bitmaps, in whole words so that an atomic can set a bit.
    pub fn add_bitmaps(&self, bytes: u32) -> GlobalValue<'ctx> {
        let words = self
            .module
            .get_context()
            .i32_type()
            .array_type(bytes.div_ceil(4));
        let bitmaps = self.add_variable(&self.variable_name("bitmaps"), words.const_zero().into());
        self.set_numbers(&[(field!(bitmaps_size), bytes.into())]);
        self.set_address(field!(bitmaps), Some(bitmaps.as_pointer_value()));
        bitmaps
    }

    /// Adds the entries in which indirect calls are counted.
    pub fn add_call_sites(&self, bytes: u64, slots: u64) -> Result<GlobalValue<'ctx>, Error> {
        let words = u32::try_from(bytes / 8).map_err(|_| Error::TooManyCounters)?;
        let zeros = self
            .module
            .get_context()
            .i64_type()
            .array_type(words)
            .const_zero();
        let entries = self.add_variable(&self.variable_name("call_sites"), zeros.into());
        entries.set_alignment(LINE_BYTES as u32);
        self.set_numbers(&[(field!(call_slot_count), slots)]);
        self.set_address(field!(call_sites), Some(entries.as_pointer_value()));
        Ok(entries)
    }

    /// Only a profile of LLVM's IR counters has a use for them.
    pub fn lacks_callees(&self) -> bool {
        let kind = Kind::new(self.number(field!(profile_version)), "profile_version");
        kind.is_ok_and(Kind::is_ir) && self.number(field!(callee_count)) == 0
    }

    /// Lists the functions whose address is taken, each with its `name_ref`.
    pub fn set_callees(&self, callees: &[(FunctionValue<'ctx>, u64)]) {
        let context = self.module.get_context();
        let entry = |&(function, name_ref): &(FunctionValue<'ctx>, u64)| {
            let address = function.as_global_value().as_pointer_value();
            let name_ref = context.i64_type().const_int(name_ref, false);
            context.const_struct(&[address.into(), name_ref.into()], false)
        };
        let entries = Vec::from_iter(callees.iter().map(entry));
        if let Some(first) = entries.first() {
            let array = first.get_type().const_array(&entries);
            let list = self.add_variable(&self.variable_name("callees"), array.into());
            list.set_constant(true);
            self.set_numbers(&[(field!(callee_count), entries.len() as u64)]);
            self.set_address(field!(callees), Some(list.as_pointer_value()));
        }
    }

    /// Makes room for the slots. Cells keep their addresses in slot 0.
    pub fn spread(&self, layout: Layout) {
        let direct = self.number(field!(direct_count));
        self.set_cells(self.cell_count(), direct, layout);
    }

    /// A variable to address new cells by, until [`Self::add_cells`] knows where they lie.
    pub fn stand_in(&self) -> GlobalValue<'ctx> {
        let byte = self.module.get_context().i8_type();
        (self.module).add_global(byte, Some(GLOBAL_SPACE.into()), "")
    }

    /// Adds `count` cells that feed the counters through `terms`, whose cells count from 0. The
    /// counters' own cells stay only if code still refers to them.
    pub fn add_cells(
        &self,
        stand_in: GlobalValue<'ctx>,
        count: u32,
        mut terms: Vec<Term>,
    ) -> Result<(), Error> {
        let mut direct = self.counter_count();
        if let Some(old) = self.cells() {
            self.set_address(field!(cells), None);
            if old.is_used() {
                self.set_address(field!(cells), Some(old.as_pointer_value()));
            } else {
                old.erase_if_unused();
                direct = 0;
            }
        }
        let total = direct + u64::from(count);
        self.set_cells(total, direct, Layout::new(total, total, Some(1))?);
        match self.cells() {
            Some(cells) => stand_in.replace_with(cells.at(direct * CELL_BYTES)),
            None => stand_in.erase_if_unused(),
        }
        for term in &mut terms {
            term.cell += direct as u32;
        }
        self.set_numbers(&[(field!(term_count), terms.len() as u64)]);
        self.set_data(field!(terms), "terms", terms.as_bytes());
        Ok(())
    }

    fn set_cells(&self, count: u64, direct: u64, layout: Layout) {
        self.set_numbers(&[
            (field!(slot_count), layout.slots.into()),
            (field!(slot_stride), layout.stride.into()),
            (field!(cell_count), count),
            (field!(direct_count), direct),
        ]);
        if count == 0 {
            return;
        }
        let cell = self.module.get_context().i64_type();
        let zeros = (cell.array_type((layout.bytes() / CELL_BYTES) as u32)).const_zero();
        let cells = self.add_variable("", zeros.into());
        cells.set_alignment(LINE_BYTES as u32);
        if let Some(old) = self.cells() {
            old.replace_with(cells.as_pointer_value());
        }
        cells.set_name(&self.variable_name("cells"));
        self.set_address(field!(cells), Some(cells.as_pointer_value()));
    }

    fn set_data(&self, field: usize, role: &str, bytes: &[u8]) -> Option<GlobalValue<'ctx>> {
        if bytes.is_empty() {
            return None;
        }
        let data = self.module.get_context().const_string(bytes, false);
        let variable = self.add_variable(&self.variable_name(role), data.into());
        variable.set_constant(true);
        variable.set_alignment(8);
        self.set_address(field, Some(variable.as_pointer_value()));
        Some(variable)
    }

    fn variable_name(&self, role: &str) -> String {
        format!("__gpupgo_{role}_{}", self.id)
    }

    fn add_variable(&self, name: &str, value: BasicValueEnum<'ctx>) -> GlobalValue<'ctx> {
        let variable = (self.module).add_global(value.get_type(), Some(GLOBAL_SPACE.into()), name);
        variable.set_initializer(&value);
        variable.set_linkage(Linkage::Internal);
        variable
    }

    fn fields(&self) -> Vec<BasicValueEnum<'ctx>> {
        (self.global.get_initializer()).map_or_else(Vec::new, constant_elements)
    }

    fn number(&self, field: usize) -> u64 {
        constant_u64(self.fields()[field]).expect("a table's fields are checked when it is found")
    }

    fn set_numbers(&self, numbers: &[(usize, u64)]) {
        let i64 = self.module.get_context().i64_type();
        for &(field, number) in numbers {
            self.set(field, i64.const_int(number, false));
        }
    }

    fn set_address(&self, field: usize, address: Option<PointerValue<'ctx>>) {
        let null = (self.module.get_context().ptr_type(GLOBAL_SPACE.into())).const_null();
        self.set(field, address.unwrap_or(null));
    }

    fn set(&self, field: usize, value: impl BasicValue<'ctx>) {
        let mut fields = self.fields();
        fields[field] = value.as_basic_value_enum();
        let table = self.module.get_context().const_struct(&fields, false);
        self.global.set_initializer(&table);
    }
}
