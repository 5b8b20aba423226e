//! Counters that a pass adds to a table after lowering, and that no profile record holds.

use gpupgo_format::table::Tally;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, GlobalValue, IntValue, PointerValue};

use crate::error::Error;
use crate::helper::{self, Helper};
use crate::llvm::{Call, Emit, GlobalExt};
use crate::table::ModuleTable;

pub struct Tallies<'m, 'ctx> {
    pub table: ModuleTable<'m, 'ctx>,
    pub instrument: FunctionValue<'ctx>,
    stand_in: GlobalValue<'ctx>,
    closed: Vec<Tally>,
    /// The counters of the closed tallies, and of the open one.
    earlier: usize,
    open: usize,
}

impl<'m, 'ctx> Tallies<'m, 'ctx> {
    /// For the module's table, if it is lowered and no more.
    pub fn of(module: &'m Module<'ctx>) -> Result<Option<Self>, Error> {
        let Some(instrument) = Helper::Instrument.pending(module) else {
            return Ok(None);
        };
        let mut tables = ModuleTable::all(module)?.into_iter();
        let table = tables.find(|table| table.awaits_promotion() && !table.has_tallies());
        Ok(table.map(|table| Self {
            stand_in: table.stand_in(),
            table,
            instrument,
            closed: Vec::new(),
            earlier: 0,
            open: 0,
        }))
    }

    /// Adds counters to the open tally, and returns the index of the first.
    pub fn add_counters(&mut self, count: usize) -> usize {
        self.open += count;
        self.open - count
    }

    pub fn cell(&self, counter: usize) -> PointerValue<'ctx> {
        self.stand_in
            .at((self.earlier + counter) as u64 * CELL_BYTES)
    }

    /// Has each lane add `step` to a counter of the open tally.
    pub fn increment(
        &self,
        emit: &Emit<'_, 'ctx>,
        counter: usize,
        step: IntValue<'ctx>,
    ) -> Call<'ctx> {
        helper::instrument(emit, self.instrument, self.cell(counter), emit.to_i64(step))
    }

    /// Ends the open tally, and starts another.
    pub fn close(&mut self, key: u64) {
        self.closed.push(Tally {
            key: key.into(),
            counter_count: (self.open as u32).into(),
        });
        self.earlier += std::mem::take(&mut self.open);
    }

    pub fn finish(self) -> Result<(), Error> {
        (self.table).add_tallies(self.stand_in, &self.closed, self.earlier as u64)
    }
}
