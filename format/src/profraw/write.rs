//! Encodes a profile.

use std::collections::HashSet;

use zerocopy::IntoBytes;

use super::layout::{self, ALIGNMENT, Data, Header, Layout, V10, V11};
use super::values;
use crate::kind::RawVersion;
use crate::names;
use crate::profile::{FunctionKey, Profile, Sums};

/// The bytes of a `.profraw` file, in the raw version of the profile's kind.
///
/// LLVM expects uniform counters of all of a profile's functions or of none. If only some have them,
/// the file holds two profiles.
pub fn write(profile: &Profile) -> Vec<u8> {
    let write_part = match profile.kind().raw_version() {
        RawVersion::V10 => write_as::<V10>,
        RawVersion::V11 => write_as::<V11>,
    };
    let (without, with): (Vec<_>, Vec<_>) =
        (profile.functions.iter()).partition(|(_, sums)| sums.uniform.is_empty());
    match (&without[..], &with[..]) {
        (all, []) | ([], all) => write_part(profile, all),
        _ => [write_part(profile, &without), write_part(profile, &with)].concat(),
    }
}

fn write_as<L: Layout>(profile: &Profile, functions: &[(&FunctionKey, &Sums)]) -> Vec<u8> {
    let [
        mut records,
        mut counters,
        mut uniform,
        mut bitmaps,
        mut values,
    ] = [const { Vec::<u8>::new() }; 5];
    // LLVM finds a target's name by the address in its record. Here that is the `name_ref`.
    let called =
        HashSet::<_>::from_iter(functions.iter().flat_map(|(_, sums)| sums.targets.called()));
    for (key, sums) in functions {
        let pointer = |section: &[u8]| (section.len() as u64).wrapping_sub(records.len() as u64);
        let record = Data::<L::DataField> {
            name_ref: key.name_ref.into(),
            func_hash: key.hash.into(),
            counter_ptr: pointer(&counters).into(),
            uniform_counter_ptr: layout::fields([pointer(&uniform), 0, 0]),
            bitmap_ptr: pointer(&bitmaps).into(),
            function_pointer: called.get(&key.name_ref).map_or(0, |&it| it).into(),
            num_counters: key.counter_count.into(),
            num_value_sites: key.value_sites.map(Into::into),
            num_bitmap_bytes: key.bitmap_size.into(),
            ..Data::default()
        };
        records.extend(record.as_bytes());
        counters.extend(sums.counters.iter().flat_map(|count| count.to_le_bytes()));
        uniform.extend(sums.uniform.iter().flat_map(|count| count.to_le_bytes()));
        bitmaps.extend(&sums.bitmap);
        values.extend(values::encode(key.value_sites, &sums.targets));
    }
    let names = if profile.names.is_empty() {
        Vec::new()
    } else {
        names::encode(profile.names())
    };

    let word = |value: usize| (value as u64).into();
    let header = Header::<L::HeaderFields> {
        magic: layout::MAGIC.into(),
        version: profile.kind().word().into(),
        num_data: word(functions.len()),
        num_counters: word(counters.len() / 8),
        num_bitmap_bytes: word(bitmaps.len()),
        padding_bytes_after_bitmap_bytes: word(padding(&bitmaps).len()),
        uniform: layout::fields([uniform.len() as u64 / 8, 0, 0]),
        names_size: word(names.len()),
        value_kind_last: layout::VALUE_KIND_LAST.into(),
        ..Header::default()
    };
    let (bitmap_padding, names_padding) = (padding(&bitmaps), padding(&names));
    [
        header.as_bytes(),
        &records,
        &counters,
        &bitmaps,
        bitmap_padding,
        &uniform,
        &names,
        names_padding,
        &values,
    ]
    .concat()
}

fn padding(section: &[u8]) -> &'static [u8] {
    &[0; ALIGNMENT][..section.len().next_multiple_of(ALIGNMENT) - section.len()]
}
