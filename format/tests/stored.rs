//! What the first release stored, which every later one must read, and its corruptions.
//!
//! `table-v1.bin` is a module's memory from [`BASE`]: the table, two records, three terms, the
//! names, a bitmap and three slots. Its cells sum to 111, 222 and 5 * 2^32. The first two are
//! direct, counter 2 is cell 0 plus three times cell 1, and counter 3 is twice cell 2.

mod common;

use common::{BASE, read_table};
use gpupgo_format::module::{Image, Module};
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::table::Table;
use gpupgo_format::{Error, names, profraw};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use zerocopy::FromBytes;

const TABLE: &[u8] = include_bytes!("fixtures/table-v1.bin");
const PROFILE: &[u8] = include_bytes!("fixtures/profile-v1.profraw");

const RECORDS: usize = 160;
const TERMS: usize = 224;
const NAMES: usize = 260;

fn with_table(change: impl FnOnce(&mut Table)) -> Vec<u8> {
    let mut bytes = TABLE.to_vec();
    change(Table::mut_from_prefix(&mut bytes).unwrap().0);
    bytes
}

fn patched(bytes: &[u8], offset: usize, patch: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset..][..patch.len()].copy_from_slice(patch);
    bytes
}

#[track_caller]
fn assert_refused(result: Result<Profile, Error>, start: &str) {
    let message = result.expect_err(start).to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn the_table_and_the_profile_hold_the_same_counts() {
    for profile in [read_table(TABLE), profraw::read(PROFILE)].map(Result::unwrap) {
        let mut functions: Vec<_> = profile.functions().collect();
        functions.sort_by_key(|function| function.hash);
        let kernel = Function {
            name: b"kernel",
            hash: 0x1111,
            counters: &[111, 222, 777],
            uniform: &[],
            bitmap: &[],
            value_sites: [1, 2, 0],
        };
        let helper = Function {
            name: b"a.hip;helper",
            hash: 0x2222,
            counters: &[10 << 32, 0],
            uniform: &[],
            bitmap: &[5, 0x80],
            value_sites: [0; 3],
        };
        assert_eq!(functions, [kernel, helper]);
        assert!(profile.names().any(|name| name == b"unused"));
        assert_eq!(profile.kind().word(), 10);
    }
}

#[test]
fn a_table_may_have_only_names() {
    let bytes = with_table(|table| {
        let Table {
            magic,
            version,
            profile_version,
            names,
            names_size,
            ..
        } = *table;
        *table = Table {
            magic,
            version,
            profile_version,
            names,
            names_size,
            ..Table::default()
        };
    });
    let profile = read_table(&bytes).unwrap();
    assert_eq!((profile.functions().len(), profile.names().len()), (0, 3));
    assert_eq!(profraw::read(&profraw::write(&profile)), Ok(profile));
}

#[test]
fn slots_are_summed_over_several_reads() {
    // Slots of 5 MiB take more than one read each, and slots of 1 MiB share one.
    for (slots, cells) in [(2, 5 << 17), (9, 1 << 17)] {
        let mut bytes = with_table(|table| {
            table.cells.set(BASE + TABLE.len() as u64);
            table.slot_count.set(slots);
            table.cell_count.set(cells);
            table.slot_stride.set(cells * 8);
        });
        bytes[TERMS + 28..][..4].copy_from_slice(&(cells as u32 - 1).to_le_bytes());
        bytes.extend((0..slots).flat_map(|_| (1..=cells).flat_map(u64::to_le_bytes)));
        let image = Image {
            base: BASE,
            bytes: &bytes,
        };
        let counts = Module::read(&image, BASE)
            .unwrap()
            .read_counts(&image)
            .unwrap();
        assert_eq!(
            counts.counters,
            [1, 2, 7, 2 * cells, 0].map(|count| count * slots)
        );
    }
}

#[test]
fn a_bad_table_is_refused_by_field() {
    type Change = fn(&mut Table);
    let cases: [(Change, &str); 20] = [
        (|t| t.magic.set(BASE), "magic: not a gpupgo table"),
        (|t| t.version.set(0), "version: there is no"),
        (|t| t.version.set(3), "version: table format 3 is newer"),
        (
            |t| t.profile_version.set(12),
            "profile_version: raw profile version 12",
        ),
        (
            |t| t.profile_version.set(10 | 1 << 60),
            "profile_version: single-byte coverage",
        ),
        (|t| t.slot_count.set(0), "slot_count: there are cells"),
        (|t| t.slot_count.set(1 << 17), "slot_count: 131072 is over"),
        (|t| t.slot_count.set(4), "cells: cannot read"),
        (
            |t| t.slot_stride.set(16),
            "slot_stride: 16 bytes cannot hold 3",
        ),
        (|t| t.slot_stride.set(u64::MAX), "slot_stride: 1844"),
        (|t| t.cells.set(u64::MAX), "cells: cannot read"),
        (|t| t.cell_count.set(1 << 61), "cell_count: 2305"),
        (
            |t| t.direct_count.set(4),
            "direct_count: 4 is over the limit of 3",
        ),
        (
            |t| t.counter_count.set(6),
            "counter_count: is 6, but the records have 5",
        ),
        (|t| t.term_count.set(1 << 26), "terms: cannot read"),
        (|t| t.record_count.set(1 << 40), "record_count: 1099"),
        (|t| t.names_size.set(20), "names: needs 26 bytes"),
        (|t| t.names_size.set(1 << 31), "names_size: 2147"),
        (|t| t.bitmaps_size.set(3), "bitmaps_size: is 3"),
        (|t| t.bitmaps.set(0), "bitmaps: cannot read"),
    ];
    for (change, start) in cases {
        assert_refused(read_table(&with_table(change)), start);
    }
    for (offset, patch, start) in [
        (RECORDS, 0, "name_ref: record 0 has no name"),
        (RECORDS + 16, 0, "records: record 0 has no counters"),
        (TERMS, 5, "terms: term 0 names counter 5 of 5"),
        (TERMS + 4, 3, "terms: term 0 names cell 3 of 3"),
        (NAMES + 1, 9, "names: compressed"),
        (NAMES + 2, 1, "names: a name is empty"),
    ] {
        assert_refused(read_table(&patched(TABLE, offset, &[patch])), start);
    }
    assert_refused(
        read_table(&with_table(|t| t.version.set(9))[..16]),
        "version: table format 9",
    );
}

#[test]
fn a_bad_profile_is_refused_by_field() {
    let huge = &u64::MAX.to_le_bytes()[..];
    for (offset, patch, start) in [
        (0, &[0][..], "Magic"),
        (8, &[12], "Version: raw profile version 12"),
        (16, huge, "BinaryIdsSize: needs"),
        (24, huge, "NumData: needs"),
        (40, huge, "NumCounters: needs"),
        (56, huge, "NumBitmapBytes: needs"),
        (72, huge, "NamesSize: needs"),
        (80, &[8], "CounterPtr: record 0"),
        (88, &[8], "BitmapPtr: record"),
        (104, &[1], "NumVTables: is 1"),
        (120, &[3], "ValueKindLast: is 3"),
        (128, huge, "NameRef: record 0 has no name"),
        (128 + 48, &[0], "NumCounters: record 0 has no counters"),
        // The first record takes all five counters, and leaves none to the second.
        (128 + 48, &[5], "CounterPtr: record 1"),
        (PROFILE.len() - 8, &[1], "ValueData: has sizes or vtables"),
    ] {
        assert_refused(profraw::read(&patched(PROFILE, offset, patch)), start);
    }
}

#[test]
fn every_truncation_is_refused() {
    assert!((0..TABLE.len()).all(|length| read_table(&TABLE[..length]).is_err()));
    assert!((0..PROFILE.len()).all(|length| profraw::read(&PROFILE[..length]).is_err()));
}

#[test]
fn a_names_reference_is_the_low_half_of_its_md5() {
    // RFC 1321 gives 900150983cd24fb0... for this text.
    assert_eq!(
        names::name_ref(b"abc"),
        0x9001_5098_3cd2_4fb0_u64.swap_bytes()
    );
}

fn corruptions(original: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![Just(0), Just(1), Just(0xff), any::<u8>()];
    prop::collection::vec((any::<Index>(), byte), 1..4).prop_map(|changes| {
        let mut bytes = original.to_vec();
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_read_from_corrupt_input_can_be_written_and_read_again(
        table in corruptions(TABLE),
        file in corruptions(PROFILE),
    ) {
        for profile in [read_table(&table), profraw::read(&file)].into_iter().flatten() {
            prop_assert_eq!(profraw::read(&profraw::write(&profile)), Ok(profile));
        }
    }
}
