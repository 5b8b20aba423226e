//! One function's mapping: the regions of its source, and the counter of each.
//!
//! It is numbers in LEB128: the function's files, its expressions, and a list of regions for each
//! file. Every use of a macro and every `#include` in the body is a file of its own.

use super::counters::{Counter, Expressions};
use super::text::{Position, Span};
use crate::Error;
use crate::cursor::Cursor;

/// Set in a region's last column.
const GAP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Code,
    /// The use of the macro, or the `#include`, that is this file.
    Expansion(u32),
    /// A comment, or what `#if` or `if constexpr` left out.
    Skipped,
    /// The space before a statement, which is not to take the count of the code around it.
    Gap,
    /// Its counters are those of true and false. Under MC/DC it is a condition of a decision.
    Branch(Option<Condition>),
    /// An expression with `&&` or `||`, whose test vectors are the bits just before `bitmap_end`.
    Decision {
        bitmap_end: u32,
        conditions: u32,
    },
}

/// Conditions are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Condition {
    pub number: u32,
    /// Which is evaluated next if this one is true, and if it is false. 0 ends the decision.
    pub next: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub kind: Kind,
    pub span: Span,
    /// Only a branch has a second one.
    pub counters: [Counter; 2],
}

#[derive(Clone, Debug)]
pub struct Regions {
    /// Indices into the module's list of files. The first is the function's own.
    pub files: Vec<u32>,
    pub expressions: Expressions,
    /// In the order of `files`, and none is empty. Clang leaves out the list of a system header
    /// that the body includes, so there may be fewer.
    pub lists: Vec<Vec<Region>>,
}

impl Regions {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut rest = Cursor(bytes);
        let files = (0..rest.uleb128("NumFileMappings")?)
            .map(|_| number(&mut rest, "FilenameIndex"))
            .collect::<Result<Vec<_>, _>>()?;
        let operands = (0..rest.uleb128("NumExpressions")?)
            .map(|_| Ok([counter(&mut rest)?, counter(&mut rest)?]))
            .collect::<Result<_, Error>>()?;
        let expressions = Expressions::new(operands)?;

        let mut lists = Vec::new();
        while lists.is_empty() || !rest.0.is_empty() {
            let mut line = 0;
            let list = (0..rest.uleb128("NumRegions")?)
                .map(|_| region(&mut rest, &mut line))
                .collect::<Result<Vec<_>, _>>()?;
            if list.is_empty() || lists.len() == files.len() {
                return Err(Error::invalid("NumRegions", "does not fit the files"));
            }
            lists.push(list);
        }
        for region in lists.iter().flatten() {
            region
                .counters
                .iter()
                .try_for_each(|&it| expressions.check(it))?;
            if matches!(region.kind, Kind::Expansion(file) if file as usize >= files.len()) {
                return Err(Error::invalid("ExpandedFileID", "names no file"));
            }
        }
        Ok(Self {
            files,
            expressions,
            lists,
        })
    }

    /// Whether the compiler saw the function and made no code for it. Its one region then covers
    /// the whole body, with comments and whatever the preprocessor skipped.
    pub fn is_placeholder(&self) -> bool {
        let mut regions = self.lists.iter().flatten();
        regions.all(|region| region.counters[0] == Counter::ZERO)
    }
}

/// The least span that holds all of a list.
pub fn extent(list: &[Region]) -> Span {
    let spans = list.iter().map(|region| region.span);
    spans.reduce(Span::joined).unwrap_or_default()
}

fn number(rest: &mut Cursor, field: &'static str) -> Result<u32, Error> {
    let value = rest.uleb128(field)?;
    Error::check_limit(field, value, u32::MAX.into())?;
    Ok(value as u32)
}

fn counter(rest: &mut Cursor) -> Result<Counter, Error> {
    number(rest, "Counter").map(Counter)
}

/// Each region's first line is counted from `line`, that of the one before.
fn region(rest: &mut Cursor, line: &mut u32) -> Result<Region, Error> {
    // A region with no counter has its kind in the counter's place.
    let header = number(rest, "Counter")?;
    let mut counters = [Counter::ZERO; 2];
    let mut kind = match (header & 7, header >> 3) {
        (0, 0) => Kind::Code,
        (0, 2) => Kind::Skipped,
        (0, which @ (4 | 6)) => {
            counters = [counter(rest)?, counter(rest)?];
            let mut id = || number(rest, "MCDCConditionID");
            Kind::Branch(match which {
                4 => None,
                _ => Some(Condition {
                    number: id()?,
                    next: [id()?, id()?],
                }),
            })
        }
        (0, 5) => Kind::Decision {
            bitmap_end: number(rest, "BitmapIdx")?,
            conditions: number(rest, "NumConditions")?,
        },
        (0, other) => return Err(Error::invalid("RegionKind", format!("{other} is unknown"))),
        (4, file) => Kind::Expansion(file),
        _ => {
            counters[0] = Counter(header);
            Kind::Code
        }
    };
    *line = line.saturating_add(number(rest, "LineStartDelta")?);
    let column = number(rest, "ColumnStart")?;
    let last_line = line.saturating_add(number(rest, "NumLines")?);
    let last_column = number(rest, "ColumnEnd")?;
    if last_column & GAP != 0 {
        kind = Kind::Gap;
    }
    let (column, last_column) = match (column, last_column & !GAP) {
        (0, 0) => (1, u32::MAX),
        columns => columns,
    };
    let start = Position::new(*line, column);
    let end = Position::new(last_line, last_column).max(start);
    Ok(Region {
        kind,
        span: Span { start, end },
        counters,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_are_read_with_their_kinds_and_places() {
        let body = [1, 3, 12, 4, 2];
        let never_true = [32, 0, 2, 2, 7, 0, 9];
        let gap = [5, 0, 10, 1, 0x85, 0x80, 0x80, 0x80, 8];
        let bytes = [&[1, 1, 1, 1, 5, 3][..], &body, &never_true, &gap].concat();
        let regions = Regions::read(&bytes).unwrap();
        let seen = regions.lists[0].iter().map(|region| {
            let Span { start, end } = region.span;
            let counters = region.counters.map(|counter| counter.0);
            (
                region.kind,
                [start.line, start.column, end.line, end.column],
                counters,
            )
        });
        let expected = [
            (Kind::Code, [3, 12, 7, 2], [1, 0]),
            (Kind::Branch(None), [5, 7, 5, 9], [0, 2]),
            (Kind::Gap, [5, 10, 6, 5], [5, 0]),
        ];
        assert_eq!(Vec::from_iter(seen), expected);
        assert!(!regions.is_placeholder());
        for length in 0..bytes.len() {
            assert!(Regions::read(&bytes[..length]).is_err(), "{length} bytes");
        }
    }

    #[test]
    fn a_placeholder_has_no_counter() {
        let unused = Regions::read(&[1, 1, 0, 1, 0, 3, 12, 4, 2]).unwrap();
        assert!(unused.is_placeholder());
    }

    #[test]
    fn a_file_may_lack_its_list_but_a_list_needs_a_file() {
        let list = [1, 1, 3, 12, 4, 2];
        let two_files = Regions::read(&[&[2, 1, 2, 0][..], &list].concat()).unwrap();
        assert_eq!((two_files.files.len(), two_files.lists.len()), (2, 1));
        assert!(Regions::read(&[&[1, 1, 0][..], &list, &list].concat()).is_err());
    }
}
