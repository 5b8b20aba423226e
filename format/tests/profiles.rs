//! Seeded properties of summing, writing and reading profiles.

use std::collections::BTreeMap;

use gpupgo_format::kind::Kind;
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::{Error, profraw};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A function, drawn from so few names and shapes that some recur.
#[derive(Clone, Debug)]
struct Drawn {
    name: String,
    hash: u64,
    counters: Vec<u64>,
    has_uniform: bool,
    bitmap: Vec<u8>,
    value_sites: [u16; 3],
}

fn functions() -> impl Strategy<Value = Vec<Drawn>> {
    let sites = prop_oneof![4 => Just([0; 3]), 1 => [0..20u16, 0..20u16, 0..20u16]];
    let parts = (
        1..4usize,
        0..2u64,
        vec(any::<u64>(), 1..3),
        vec(any::<u8>(), 0..2),
        sites,
        prop::bool::weighted(0.9),
    );
    let function =
        parts.prop_map(
            |(name, hash, counters, bitmap, value_sites, has_uniform)| Drawn {
                name: "é;name".repeat(name * name * name),
                hash,
                counters,
                has_uniform,
                bitmap,
                value_sites,
            },
        );
    vec(function, 0..40)
}

fn kinds() -> impl Strategy<Value = Kind> {
    (10..12u64, 0..2u64).prop_map(|(version, ir)| Kind::new(version | ir << 56, "test").unwrap())
}

fn profile(kind: Kind, functions: &[Drawn]) -> Profile {
    let mut profile = Profile::new(kind);
    for Drawn {
        name,
        hash,
        counters,
        has_uniform,
        bitmap,
        value_sites,
    } in functions
    {
        let (name, hash, value_sites) = (name.as_bytes(), *hash, *value_sites);
        let counted = *has_uniform && kind.has_uniform_counters();
        let uniform = Vec::from_iter(counters.iter().filter(|_| counted).map(|it| it / 3));
        profile
            .add(Function {
                name,
                hash,
                counters,
                uniform: &uniform,
                bitmap,
                value_sites,
            })
            .unwrap();
    }
    profile
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_profile_survives_the_round_trip(kind in kinds(), functions in functions()) {
        let profile = profile(kind, &functions);
        let file = profraw::write(&profile);
        prop_assert_eq!(file.len() % 8, 0);
        prop_assert_eq!(profraw::read(&file), Ok(profile));
    }

    #[test]
    fn counters_are_summed_and_bitmaps_joined(kind in kinds(), functions in functions()) {
        let mut expected = BTreeMap::new();
        for f in &functions {
            let key = (f.name.as_bytes(), f.hash, f.counters.len(), f.bitmap.len(), f.value_sites);
            let (last, bits) = expected.entry(key).or_insert((0u64, 0));
            *last = last.wrapping_add(f.counters[f.counters.len() - 1]);
            *bits |= f.bitmap.first().unwrap_or(&0);
        }
        let profile = profile(kind, &functions);
        prop_assert_eq!(profile.functions().len(), expected.len());
        for f in profile.functions() {
            let key = (f.name, f.hash, f.counters.len(), f.bitmap.len(), f.value_sites);
            let found = (f.counters[f.counters.len() - 1], *f.bitmap.first().unwrap_or(&0));
            prop_assert_eq!(found, expected[&key]);
        }
    }

    #[test]
    fn appended_files_are_summed(kind in kinds(), first in functions(), second in functions()) {
        let files = [&first, &second].map(|functions| profraw::write(&profile(kind, functions)));
        prop_assert_eq!(profraw::read(&files.concat()), Ok(profile(kind, &[second, first].concat())));
    }
}

#[test]
fn kinds_do_not_mix() {
    let [expected, found] = [10, 10 | 1 << 56].map(|word| Kind::new(word, "test").unwrap());
    let merged = Profile::new(expected).merge(&Profile::new(found));
    assert_eq!(
        merged,
        Err(Error::OtherKind {
            found: found.to_string(),
            expected: expected.to_string()
        })
    );
}

#[test]
fn version_11_has_its_own_offsets() {
    let mut profile = Profile::new(Kind::new(11, "test").unwrap());
    let function = Function {
        name: b"f",
        hash: 7,
        counters: &[1, 2],
        uniform: &[1, 0],
        bitmap: &[3; 5],
        value_sites: [4, 0, 0],
    };
    profile.add(function).unwrap();
    let file = profraw::write(&profile);
    // NamesSize and ValueKindLast; then FuncHash, NumCounters, NumValueSites and NumBitmapBytes.
    let offsets = [96, 144, 152 + 8, 152 + 56, 152 + 60, 152 + 68];
    assert_eq!(offsets.map(|offset| file[offset]), [3, 2, 7, 2, 4, 5]);
    // NumUniformCounters, and the first of those, after the record, the counters and the bitmap.
    assert_eq!([file[72], file[152 + 72 + 16 + 8]], [2, 1]);
}

#[test]
fn uniform_counters_stay_only_if_all_that_ran_had_them() {
    let sum = |parts: &[(u64, &[u64])]| {
        let mut profile = Profile::new(Kind::new(11, "test").unwrap());
        for &(count, uniform) in parts {
            let function = Function {
                name: b"f",
                counters: &[count],
                uniform,
                ..Function::default()
            };
            profile.add(function).unwrap();
        }
        profile.functions().next().unwrap().uniform.to_vec()
    };
    assert_eq!(sum(&[(0, &[]), (70, &[64]), (0, &[]), (40, &[32])]), [96]);
    assert_eq!(sum(&[(70, &[64]), (1, &[]), (40, &[32])]).len(), 0);
}
