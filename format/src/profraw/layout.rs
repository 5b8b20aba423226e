//! The file's structures, in the names of LLVM's `InstrProfData.inc`.
//!
//! A file is a header, binary ids, records, counters, bitmaps, uniform counters, names and value
//! data. A pointer in a record, less the header's matching delta, is an offset into its section
//! minus the record's own offset among the records.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const MAGIC: u64 = 0xff6c_7072_6f66_7281;
pub const VALUE_KIND_LAST: u64 = 2;

/// Every section starts at a multiple of this.
pub const ALIGNMENT: usize = 8;

/// The header, with `Uniform` for the fields that only some versions have.
#[derive(Default, FromBytes, Immutable, IntoBytes)]
#[repr(C, packed)]
pub struct Header<Uniform> {
    pub magic: U64,
    pub version: U64,
    pub binary_ids_size: U64,
    pub num_data: U64,
    pub padding_bytes_before_counters: U64,
    pub num_counters: U64,
    pub padding_bytes_after_counters: U64,
    pub num_bitmap_bytes: U64,
    pub padding_bytes_after_bitmap_bytes: U64,
    /// `NumUniformCounters`, `PaddingBytesAfterUniformCounters` and `UniformCountersDelta`.
    pub uniform: Uniform,
    pub names_size: U64,
    pub counters_delta: U64,
    pub bitmap_delta: U64,
    pub names_delta: U64,
    pub num_vtables: U64,
    pub vnames_size: U64,
    pub value_kind_last: U64,
}

/// One function's record, with `Uniform` for the field that only some versions have.
#[derive(Default, FromBytes, Immutable, IntoBytes)]
#[repr(C, packed)]
pub struct Data<Uniform> {
    pub name_ref: U64,
    pub func_hash: U64,
    pub counter_ptr: U64,
    pub uniform_counter_ptr: Uniform,
    pub bitmap_ptr: U64,
    pub function_pointer: U64,
    pub values: U64,
    pub num_counters: U32,
    pub num_value_sites: [U16; 3],
    /// Padding before version 11.
    pub offload_device_wave_size: U16,
    pub num_bitmap_bytes: U32,
}

/// What tells the versions' layouts apart.
pub trait Layout {
    type HeaderFields: Copy + Default + FromBytes + Immutable + IntoBytes;
    type DataField: Default + FromBytes + Immutable + IntoBytes;
}

/// Raw version 10.
pub struct V10;

impl Layout for V10 {
    type HeaderFields = ();
    type DataField = ();
}

/// Raw version 11, which adds uniform counters.
pub struct V11;

impl Layout for V11 {
    type HeaderFields = [U64; 3];
    type DataField = U64;
}

/// The fields that only some versions have, from as many of `words` as they hold.
pub fn fields<Uniform: FromBytes>(words: [u64; 3]) -> Uniform {
    let read = Uniform::read_from_prefix(words.map(U64::new).as_bytes())
        .map(|it| it.0)
        .ok();
    read.expect("no version has more fields")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes<L: Layout>() -> (usize, usize) {
        (
            size_of::<Header<L::HeaderFields>>(),
            size_of::<Data<L::DataField>>(),
        )
    }

    #[test]
    fn sizes_are_llvms() {
        assert_eq!(sizes::<V10>(), (128, 64));
        assert_eq!(sizes::<V11>(), (152, 72));
    }
}
