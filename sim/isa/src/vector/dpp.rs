//! Data-parallel primitives: an instruction's first source comes from another lane.

use super::source::{Origin, Source};
use crate::decode::{Lack, Statement};
use crate::row::Row;
use crate::wave::{Wave, lanes};

#[derive(Clone)]
pub struct Dpp {
    /// For each lane, the one that it reads, if that is in range.
    from: [Option<u8>; 64],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    /// A lane with no source reads zero. Otherwise it writes nothing.
    zero_fill: bool,
    fetch_inactive: bool,
}

/// From a control's number and a lane to the lane that it reads.
type Pattern = fn(u8, u8) -> Option<u8>;

const NUMBERED: &[(&str, Pattern)] = &[
    ("row_shl", |by, lane| {
        (lane % 16 + by < 16).then_some(lane + by)
    }),
    ("row_shr", |by, lane| (lane % 16 >= by).then(|| lane - by)),
    ("row_ror", |by, lane| {
        Some(lane & !15 | lane.wrapping_sub(by) & 15)
    }),
    ("row_share", |from, lane| Some(lane & !15 | from)),
    ("row_newbcast", |from, lane| Some(lane & !15 | from)),
    ("row_xmask", |mask, lane| Some(lane ^ mask)),
    ("row_bcast", |last, lane| (lane & !last).checked_sub(1)),
    ("wave_shl", |_, lane| (lane < 63).then_some(lane + 1)),
    ("wave_shr", |_, lane| lane.checked_sub(1)),
    ("wave_rol", |_, lane| Some((lane + 1) % 64)),
    ("wave_ror", |_, lane| Some((lane + 63) % 64)),
];

fn table(from: impl Fn(u8) -> Option<u8>) -> Option<[Option<u8>; 64]> {
    Some(std::array::from_fn(|lane| from(lane as u8)))
}

/// A permutation that repeats in each group of as many lanes as it lists.
fn repeated(order: Vec<u8>) -> Option<[Option<u8>; 64]> {
    let group = order.len() as u8;
    table(|lane| Some(lane - lane % group + order[usize::from(lane % group)]))
}

impl Dpp {
    /// Takes the statement's DPP modifiers, if it has any.
    pub fn take(statement: &mut Statement) -> Result<Option<Self>, Lack> {
        let dpp8 = statement.list("dpp8")?;
        let zero_fill = dpp8.is_some();
        let mut from = dpp8.or(statement.list("quad_perm")?).and_then(repeated);
        for (name, mask) in [("row_mirror", 15), ("row_half_mirror", 7)] {
            if statement.flag(name) {
                from = table(|lane| Some(lane ^ mask));
            }
        }
        for (name, pattern) in NUMBERED {
            if let Some(number) = statement.number(name)? {
                from = table(|lane| pattern(number as u8, lane));
            }
        }
        let Some(from) = from else {
            return Ok(None);
        };
        let (rows, banks) = (
            statement.number("row_mask")?.unwrap_or(0xf),
            statement.number("bank_mask")?.unwrap_or(0xf),
        );
        Ok(Some(Self {
            from,
            enabled: (0..64)
                .map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane)
                .sum(),
            zero_fill: statement.text("bound_ctrl").is_some() || zero_fill,
            fetch_inactive: statement.number("fi")? == Some(1),
        }))
    }

    /// Fills `moved` with what each lane reads, and returns the lanes that write.
    pub fn gather(&self, source: &Source, wave: &Wave, moved: &mut [Row; 2]) -> u64 {
        let exec = wave.exec();
        let mut active = exec & self.enabled;
        let Origin::Vgpr(first) = source.origin else {
            return active;
        };
        let rows = &wave.vgprs[first..=first + usize::from(source.ty.is_wide())];
        for lane in lanes(active) {
            let from = self.from[lane]
                .map(usize::from)
                .filter(|from| self.fetch_inactive || exec >> from & 1 != 0);
            if from.is_none() && !self.zero_fill {
                active &= !(1 << lane);
            }
            for (moved, row) in moved.iter_mut().zip(rows) {
                moved.0[lane] = from.map_or(0, |from| row.0[from]);
            }
        }
        active
    }
}
