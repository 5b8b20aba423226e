//! What each load, store and atomic took of memory, beside the least that it could.

pub use gpupgo_format::blocks::{AccessKind, Space};

use super::Place;
use crate::side::Side;

/// The accesses of one place, in one function of the optimised code.
pub struct Access {
    pub side: Side,
    pub place: Place,
    pub column: u32,
    /// Demangled: the kernel, or the function that was not inlined into it.
    pub function: String,
    pub short_name: String,
    pub space: Space,
    pub kind: AccessKind,
    /// The most that a lane moved at a time.
    pub bytes: u32,
    pub waves: u64,
    pub lanes: u64,
    pub transactions: u64,
    pub ideal: u64,
}

impl Access {
    pub fn excess(&self) -> u64 {
        self.transactions.saturating_sub(self.ideal)
    }

    pub fn space_name(&self) -> &'static str {
        match self.space {
            Space::Global => "global",
            Space::Shared => "shared",
            Space::Scratch => "scratch",
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            AccessKind::Load => "load",
            AccessKind::Store => "store",
            AccessKind::Atomic => "atomic",
        }
    }

    /// What a wave does on average: "this load touches 64 cache lines where 2 would do".
    pub fn finding(&self) -> String {
        let (kind, taken, ideal) = (
            self.kind_name(),
            self.in_wave(self.transactions),
            self.in_wave(self.ideal),
        );
        let is_nvidia = matches!(&self.side, Side::Device(it) if it.is_nvidia());
        let unit = if is_nvidia { "sectors" } else { "cache lines" };
        match (self.space, self.kind) {
            (Space::Global, _) => {
                format!("this {kind} touches {taken} {unit} where {ideal} would do")
            }
            (Space::Shared, AccessKind::Atomic) => {
                format!(
                    "lanes meet at a bank, so this atomic takes {taken} passes where {ideal} would do"
                )
            }
            (Space::Shared, _) => {
                format!(
                    "bank conflicts make this {kind} take {taken} passes where {ideal} would do"
                )
            }
            (Space::Scratch, _) => format!(
                "this {kind} uses a private variable that is in scratch memory, not in registers"
            ),
        }
    }

    /// With as few decimals as tell the transactions from the fewest.
    fn in_wave(&self, count: u64) -> String {
        const MOST_DECIMALS: usize = 4;
        let text = |count: u64, decimals| {
            format!("{:.decimals$}", count as f64 / self.waves.max(1) as f64)
        };
        let differs =
            |&decimals: &usize| text(self.transactions, decimals) != text(self.ideal, decimals);
        let text = text(
            count,
            (1..MOST_DECIMALS).find(differs).unwrap_or(MOST_DECIMALS),
        );
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::side::Architecture;

    #[test]
    fn a_finding_is_of_one_wave_in_the_vendors_unit() {
        let finding = |processor, waves, transactions, ideal| {
            Access {
                side: Side::Device(Architecture::parse(processor).unwrap()),
                place: Place {
                    file: "a.hip".into(),
                    line: 1,
                },
                column: 1,
                function: String::new(),
                short_name: String::new(),
                space: Space::Global,
                kind: AccessKind::Load,
                bytes: 4,
                waves,
                lanes: 0,
                transactions,
                ideal,
            }
            .finding()
        };
        assert_eq!(
            finding("gfx942", 10, 600, 20),
            "this load touches 60 cache lines where 2 would do"
        );
        assert_eq!(
            finding("sm_90", 100, 401, 400),
            "this load touches 4.01 sectors where 4 would do"
        );
    }
}
