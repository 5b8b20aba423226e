//! The bytes of a wave file: a header, a description of the branches, their counters, and tallies.
//!
//! A module's table points to such a description too.

use std::collections::HashMap;
use std::sync::Arc;

use zerocopy::little_endian::U64;

use super::{Branch, BranchKind, Function, Placement, Waves, expect_counters};
use crate::Error;
use crate::cursor::{Cursor, words};
use crate::names::push_uleb128;

/// The first eight bytes of a wave file.
pub const MAGIC: u64 = u64::from_le_bytes(*b"\xffwaves\0\0");

/// The format version that is written.
pub const VERSION: u64 = 3;

const FIRST_WITH_TALLIES: u64 = 3;

/// Many branches share a path, so a long one would cost far more time than its bytes.
const MAX_PATH_BYTES: u64 = 1 << 14;
const MAX_WAVE_SIZE: u64 = 1 << 10;
const MAX_U32: u64 = u32::MAX as u64;

// Each is stored as its index here. A placement comes with whether the first line follows it.
const PLACEMENTS: [(Placement, bool); 4] = [
    (Placement::Source, false),
    (Placement::Ir, false),
    (Placement::Source, true),
    (Placement::Ir, true),
];
const KINDS: [BranchKind; 2] = [BranchKind::Condition, BranchKind::Switch];

/// The bytes of a wave file.
pub fn write(waves: &Waves) -> Vec<u8> {
    let description = describe(waves.functions.keys().map(|function| &**function));
    let counters = || waves.functions.values().flatten().copied();
    let sizes = [description.len(), counters().count()].map(|size| size as u64);
    let header = [MAGIC, VERSION].into_iter().chain(sizes);
    let tallies = waves.tallies().flat_map(|(key, counters)| {
        let header = [key, counters.len() as u64];
        header.into_iter().chain(counters.iter().copied())
    });
    let rest = counters().chain([waves.tallies().len() as u64]);
    (header.flat_map(u64::to_le_bytes))
        .chain(description)
        .chain(rest.chain(tallies).flat_map(u64::to_le_bytes))
        .collect()
}

/// Reads a whole wave file.
pub fn read(bytes: &[u8]) -> Result<Waves, Error> {
    let mut cursor = Cursor(bytes);
    let mut word = |field| cursor.value(field).map(U64::get);
    if word("magic")? != MAGIC {
        return Err(Error::invalid("magic", "not gpupgo's wave data"));
    }
    let version = match word("version")? {
        known @ 1..=VERSION => known,
        0 => return Err(Error::invalid("version", "there is no wave format 0")),
        found => {
            return Err(Error::NewerWaves {
                found,
                known: VERSION,
            });
        }
    };
    let (description_size, counter_count) = (word("description_size")?, word("counter_count")?);
    let functions = read_description(cursor.take("description_size", description_size, 1)?)?;
    expect_counters(&functions, counter_count)?;
    let counters = Vec::from_iter(words(cursor.take("counter_count", counter_count, 8)?));
    let mut waves = Waves::default();
    waves.add_all(&functions, &counters);
    if version < FIRST_WITH_TALLIES {
        return expect_end(&cursor, "counter_count").map(|()| waves);
    }
    for _ in 0..cursor.value::<U64>("tally_count")?.get() {
        let [key, length] = cursor.value::<[U64; 2]>("tally")?.map(U64::get);
        let counters = words(cursor.take("tally", length, 8)?);
        waves.add_tally(key, &Vec::from_iter(counters));
    }
    expect_end(&cursor, "tally_count").map(|()| waves)
}

/// The description of `functions`, whose counters then follow one another in this order.
pub fn describe<'a>(functions: impl ExactSizeIterator<Item = &'a Function>) -> Vec<u8> {
    fn push_text(bytes: &mut Vec<u8>, text: &[u8]) {
        push_uleb128(bytes, text.len() as u64);
        bytes.extend(text);
    }
    let (mut indices, mut files, mut body) = (HashMap::new(), Vec::new(), Vec::new());
    push_uleb128(&mut body, functions.len() as u64);
    for function in functions {
        push_text(&mut body, &function.name);
        body.extend(function.hash.to_le_bytes());
        push_uleb128(&mut body, function.wave_size.into());
        let placement = function.placement as u64;
        match function.first_line {
            Some(line) => [placement + 2, line.into()]
                .into_iter()
                .for_each(|number| push_uleb128(&mut body, number)),
            None => push_uleb128(&mut body, placement),
        }
        push_uleb128(&mut body, function.branches.len() as u64);
        for branch in &function.branches {
            let next = indices.len() as u32;
            let file = *indices.entry(&branch.file).or_insert_with(|| {
                push_text(&mut files, &branch.file);
                next
            });
            let kind = branch.kind as u32;
            for number in [file, branch.line, branch.column, kind, branch.arm_count] {
                push_uleb128(&mut body, number.into());
            }
        }
    }
    let mut bytes = Vec::new();
    push_uleb128(&mut bytes, indices.len() as u64);
    [bytes, files, body].concat()
}

pub fn read_description(bytes: &[u8]) -> Result<Vec<Arc<Function>>, Error> {
    let mut cursor = Cursor(bytes);
    let files = list(&mut cursor, "file_count", |cursor| {
        text(cursor, "file", MAX_PATH_BYTES).map(Arc::from)
    })?;
    let functions = list(&mut cursor, "function_count", |cursor| {
        read_function(cursor, &files).map(Arc::new)
    })?;
    expect_end(&cursor, "function_count")?;
    Ok(functions)
}

fn read_function(cursor: &mut Cursor, files: &[Arc<[u8]>]) -> Result<Function, Error> {
    let name = text(cursor, "name", MAX_U32)?.to_vec();
    let hash = cursor.value::<U64>("hash")?.get();
    let wave_size = number(cursor, "wave_size", MAX_WAVE_SIZE)?;
    if wave_size == 0 {
        return Err(Error::invalid("wave_size", "is 0"));
    }
    let (placement, has_line) = choice(cursor, "placement", &PLACEMENTS)?;
    let first_line = has_line.then(|| number(cursor, "first_line", MAX_U32));
    let first_line = first_line.transpose()?;
    let branches = list(cursor, "branch_count", |cursor| {
        Ok(Branch {
            file: choice(cursor, "file_index", files)?,
            line: number(cursor, "line", MAX_U32)?,
            column: number(cursor, "column", MAX_U32)?,
            kind: choice(cursor, "kind", &KINDS)?,
            arm_count: number(cursor, "arm_count", MAX_U32)?,
        })
    })?;
    Ok(Function {
        name,
        hash,
        wave_size,
        placement,
        first_line,
        branches,
    })
}

/// Every item takes a byte at least, so a false count fails before much is allocated.
fn list<'a, T>(
    cursor: &mut Cursor<'a>,
    field: &'static str,
    mut item: impl FnMut(&mut Cursor<'a>) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let count = cursor.uleb128(field)?;
    Cursor(cursor.0).take(field, count, 1)?;
    (0..count).map(|_| item(cursor)).collect()
}

fn number(cursor: &mut Cursor, field: &'static str, limit: u64) -> Result<u32, Error> {
    match cursor.uleb128(field)? {
        value if value <= limit => Ok(value as u32),
        value => Err(Error::OverLimit {
            field,
            value,
            limit,
        }),
    }
}

fn text<'a>(cursor: &mut Cursor<'a>, field: &'static str, limit: u64) -> Result<&'a [u8], Error> {
    let size = number(cursor, field, limit)?;
    cursor.take(field, size.into(), 1)
}

fn choice<T: Clone>(cursor: &mut Cursor, field: &'static str, among: &[T]) -> Result<T, Error> {
    let index = cursor.uleb128(field)?;
    let found = among.get(index as usize).cloned();
    found.ok_or_else(|| Error::invalid(field, format!("is {index}, not below {}", among.len())))
}

fn expect_end(cursor: &Cursor, field: &'static str) -> Result<(), Error> {
    match cursor.0.len() {
        0 => Ok(()),
        left => Err(Error::invalid(field, format!("leaves {left} bytes over"))),
    }
}
