//! Room for the values of the instruction that is executing, so that none has to clear its own.

use crate::row::Row;

pub const MAX_SOURCES: usize = 4;

#[derive(Default)]
pub struct Workbench {
    pub staging: Staging,
    /// Low and high dwords, for each operation of a pair.
    pub results: [[Row; 2]; 2],
}

impl Workbench {
    /// A row for each source, and one for a result.
    #[inline(always)]
    pub fn split(&mut self) -> (&mut [Row; MAX_SOURCES], &mut Row) {
        (&mut self.staging.sources, &mut self.results[0][0])
    }
}

#[derive(Default)]
pub struct Staging {
    pub sources: [Row; MAX_SOURCES],
    pub moved: [Row; 2],
}
