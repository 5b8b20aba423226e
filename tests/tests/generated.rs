//! A quick sample of generated functions. `check-generated` runs any number.

use std::ops::Range;

use gpupgo_tests::generator::FIRST_LARGE_SEED;
use gpupgo_tests::{Batch, Target};

fn verify(seeds: Range<u64>, level: u8, target: Target) {
    let subjects = seeds.clone().count();
    let batch = Batch {
        seeds,
        level,
        target,
        unpromoted: true,
    };
    println!("to repeat: cargo run --example check-generated -- {batch}");
    let tally = batch.verify();
    assert!(tally.functions >= subjects, "{tally:?}");
    assert!(tally.nonzero_counters * 2 > tally.counters, "{tally:?}");
}

#[test]
fn at_o0() {
    verify(0..5, 0, Target::Gfx942);
}

#[test]
fn at_o1() {
    verify(5..15, 1, Target::Gfx1100Wave64);
}

#[test]
fn at_o2() {
    verify(15..35, 2, Target::Gfx1100);
}

#[test]
fn at_o3() {
    verify(35..55, 3, Target::Gfx942);
}

#[test]
fn large_with_calls_in_divergent_loops() {
    verify(FIRST_LARGE_SEED..FIRST_LARGE_SEED + 2, 3, Target::Gfx1100);
}
