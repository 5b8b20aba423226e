//! Decodes a profile, trusting nothing in it.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{Immutable, IntoBytes};

use super::layout::{self, ALIGNMENT, Data, Header, Layout, V10, V11};
use super::values;
use crate::cursor::{Cursor, words};
use crate::kind::{Kind, RawVersion};
use crate::profile::{FunctionKey, Profile};
use crate::{Error, names};

/// Reads a `.profraw` file, and sums its profiles if several were appended.
///
/// What a [`Profile`] cannot hold is refused, not dropped: the values of LLVM's own runtime, and vtables. So are
/// compressed names. Memory use is in proportion to the file's size.
pub fn read(file: &[u8]) -> Result<Profile, Error> {
    let parts = parts(file)?;
    let mut profile = Profile::new(parts[0].kind);
    for part in parts {
        profile.expect_kind(part.kind)?;
        let names = names::decode(part.names, "Names")?;
        let has_addresses =
            (part.records.iter()).any(|it| ![0, it.name_ref()].contains(&it.address));
        for (index, record) in part.records.iter().enumerate() {
            if !names.contains_key(&record.key.name_ref) {
                return Err(invalid_record(index, "NameRef", "has no name"));
            }
            let targets = values::decode(record.key.value_sites, record.values)?;
            if has_addresses && targets.called().next().is_some() {
                let problem = "knows its targets by their addresses";
                return Err(invalid_record(index, "ValueData", problem));
            }
            let [counters, uniform] =
                [record.counters, record.uniform].map(|it| Vec::from_iter(words(it)));
            profile.add_counts(record.key, &counters, &uniform, record.bitmap);
            profile.add_targets(record.key, &targets, 0);
        }
        profile.add_names(&names);
    }
    Ok(profile)
}

/// One of the profiles in a file, whichever runtime wrote it.
pub struct Part<'a> {
    pub kind: Kind,
    /// The names section, which LLVM's runtime leaves compressed.
    pub names: &'a [u8],
    pub records: Vec<Record<'a>>,
}

/// One function of a [`Part`].
pub struct Record<'a> {
    key: FunctionKey,
    address: u64,
    counters: &'a [u8],
    uniform: &'a [u8],
    pub bitmap: &'a [u8],
    values: &'a [u8],
}

impl Record<'_> {
    pub fn name_ref(&self) -> u64 {
        self.key.name_ref
    }

    pub fn hash(&self) -> u64 {
        self.key.hash
    }

    pub fn counters(&self) -> impl ExactSizeIterator<Item = u64> {
        words(self.counters)
    }
}

/// The profiles that were appended to a file. There is at least one.
pub fn parts(file: &[u8]) -> Result<Vec<Part<'_>>, Error> {
    let mut cursor = Cursor(file);
    let mut parts = vec![read_one(&mut cursor)?];
    while !cursor.0.is_empty() {
        parts.push(read_one(&mut cursor)?);
    }
    Ok(parts)
}

fn invalid_record(index: usize, field: &'static str, problem: &str) -> Error {
    Error::invalid(field, format!("record {index} {problem}"))
}

/// The names section of a file's first profile, whichever runtime wrote it.
pub fn names(file: &[u8]) -> Result<&[u8], Error> {
    match kind_of(&Cursor(file))?.raw_version() {
        RawVersion::V10 => names_in::<V10>(Cursor(file)),
        RawVersion::V11 => names_in::<V11>(Cursor(file)),
    }
}

fn names_in<L: Layout>(mut file: Cursor<'_>) -> Result<&[u8], Error> {
    let header: Header<L::HeaderFields> = file.value("Header")?;
    let [uniform_count, uniform_padding, _] = uniform_fields(header.uniform);
    let sections = [
        (header.binary_ids_size, 1),
        (header.num_data, size_of::<Data<L::DataField>>()),
        (header.padding_bytes_before_counters, 1),
        (header.num_counters, 8),
        (header.padding_bytes_after_counters, 1),
        (header.num_bitmap_bytes, 1),
        (header.padding_bytes_after_bitmap_bytes, 1),
        (uniform_count, 8),
        (uniform_padding, 1),
    ];
    for (count, size) in sections {
        file.take("Header", count.get(), size)?;
    }
    file.take("NamesSize", header.names_size.get(), 1)
}

fn kind_of(file: &Cursor<'_>) -> Result<Kind, Error> {
    let mut start = Cursor(file.0);
    if start.value::<U64>("Magic")? != layout::MAGIC {
        return Err(Error::invalid(
            "Magic",
            "not a 64-bit little-endian raw profile",
        ));
    }
    Kind::new(start.value::<U64>("Version")?.get(), "Version")
}

fn read_one<'a>(file: &mut Cursor<'a>) -> Result<Part<'a>, Error> {
    let kind = kind_of(file)?;
    match kind.raw_version() {
        RawVersion::V10 => read_as::<V10>(file, kind),
        RawVersion::V11 => read_as::<V11>(file, kind),
    }
}

fn read_as<'a, L: Layout>(file: &mut Cursor<'a>, kind: Kind) -> Result<Part<'a>, Error> {
    let header: Header<L::HeaderFields> = file.value("Header")?;
    check_supported::<L>(&header)?;
    let record_size = size_of::<Data<L::DataField>>();
    let mut take = |field, count: U64, size| file.take(field, count.get(), size);
    take("BinaryIdsSize", header.binary_ids_size, 1)?;
    let records = take("NumData", header.num_data, record_size)?;
    take(
        "PaddingBytesBeforeCounters",
        header.padding_bytes_before_counters,
        1,
    )?;
    let mut counters = Section::new(
        take("NumCounters", header.num_counters, 8)?,
        header.counters_delta,
    );
    take(
        "PaddingBytesAfterCounters",
        header.padding_bytes_after_counters,
        1,
    )?;
    let mut bitmaps = Section::new(
        take("NumBitmapBytes", header.num_bitmap_bytes, 1)?,
        header.bitmap_delta,
    );
    take(
        "PaddingBytesAfterBitmapBytes",
        header.padding_bytes_after_bitmap_bytes,
        1,
    )?;
    let [uniform_count, uniform_padding, uniform_delta] = uniform_fields(header.uniform);
    let mut uniform = Section::new(take("NumUniformCounters", uniform_count, 8)?, uniform_delta);
    take("PaddingBytesAfterUniformCounters", uniform_padding, 1)?;
    let names = take("NamesSize", header.names_size, 1)?;
    let padding = names.len().next_multiple_of(ALIGNMENT) - names.len();
    file.take("NamesSize", 1, padding)?;

    let mut decoded = Vec::new();
    for (index, record) in records.chunks_exact(record_size).enumerate() {
        let data: Data<L::DataField> = Cursor(record).value("Data")?;
        let key = FunctionKey {
            name_ref: data.name_ref.get(),
            hash: data.func_hash.get(),
            counter_count: data.num_counters.get(),
            bitmap_size: data.num_bitmap_bytes.get(),
            value_sites: data.num_value_sites.map(Into::into),
        };
        let invalid = |field, problem| invalid_record(index, field, problem);
        if key.counter_count == 0 {
            return Err(invalid("NumCounters", "has no counters"));
        }
        let position = index * record_size;
        let own_counters = counters
            .claim(data.counter_ptr, position, key.counter_count as usize * 8)
            .ok_or_else(|| invalid("CounterPtr", "does not fit in the counters"))?;
        let [pointer, ..] = uniform_fields(data.uniform_counter_ptr);
        let size = if uniform_count == 0 {
            0
        } else {
            own_counters.len()
        };
        let own_uniform = (uniform.claim(pointer, position, size))
            .ok_or_else(|| invalid("UniformCounterPtr", "does not fit in the uniform counters"))?;
        let own_bitmap = bitmaps
            .claim(data.bitmap_ptr, position, key.bitmap_size as usize)
            .ok_or_else(|| invalid("BitmapPtr", "does not fit in the bitmaps"))?;
        let values_size = match key.value_sites {
            [0, 0, 0] => 0,
            _ => Cursor(file.0).value::<U32>("ValueData")?.get(),
        };
        decoded.push(Record {
            key,
            address: data.function_pointer.get(),
            counters: own_counters,
            uniform: own_uniform,
            bitmap: own_bitmap,
            values: file.take("ValueData", values_size.into(), 1)?,
        });
    }
    Ok(Part {
        kind,
        names,
        records: decoded,
    })
}

/// The fields that only some versions have, with zeros for those that this one lacks.
fn uniform_fields(fields: impl IntoBytes + Immutable) -> [U64; 3] {
    let mut words = words(fields.as_bytes());
    std::array::from_fn(|_| words.next().unwrap_or(0).into())
}

fn check_supported<L: Layout>(header: &Header<L::HeaderFields>) -> Result<(), Error> {
    for (field, value, expected) in [
        ("NumVTables", header.num_vtables.get(), 0),
        ("VNamesSize", header.vnames_size.get(), 0),
        (
            "ValueKindLast",
            header.value_kind_last.get(),
            layout::VALUE_KIND_LAST,
        ),
    ] {
        if value != expected {
            return Err(Error::invalid(
                field,
                format!("is {value}, and only {expected} is supported"),
            ));
        }
    }
    Ok(())
}

/// A section that records point into.
struct Section<'a> {
    bytes: &'a [u8],
    delta: u64,
    /// Records that overlapped could make a small file claim any amount of memory.
    unclaimed: usize,
}

impl<'a> Section<'a> {
    fn new(bytes: &'a [u8], delta: U64) -> Self {
        Self {
            bytes,
            delta: delta.get(),
            unclaimed: bytes.len(),
        }
    }

    /// The `size` bytes that `pointer`, in the record at `position`, points to.
    fn claim(&mut self, pointer: U64, position: usize, size: usize) -> Option<&'a [u8]> {
        if size == 0 {
            return Some(&[]);
        }
        self.unclaimed = self.unclaimed.checked_sub(size)?;
        let offset = pointer
            .get()
            .wrapping_sub(self.delta)
            .wrapping_add(position as u64);
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..size)
    }
}
