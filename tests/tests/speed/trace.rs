//! Works out by brute force what the addresses in a simulator's trace take of a GPU with 32 banks and
//! cache lines of 128 bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gpupgo_tests::speed::number;
use gpupgo_tests::{Invocation, tools};
use serde_json::Value;

const LINE: u64 = 128;
const BANKS: u64 = 32;

#[derive(Clone, Copy)]
pub struct Gpu {
    pub wave_size: u64,
}

/// Waves, lanes, transactions and the fewest, by line of `source`, space and kind of access.
pub fn by_line(
    trace: &Path,
    code: &Path,
    source: &Path,
    gpu: Gpu,
) -> BTreeMap<(u64, String, String), [u64; 4]> {
    let text = std::fs::read_to_string(trace).unwrap();
    let events = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let events =
        Vec::from_iter(events.filter(|it| !it["kernel"].as_str().unwrap().starts_with("__amd_")));
    let lines = lines_of(
        events.iter().map(|it| number(&it["pc"])).collect(),
        code,
        source,
    );
    let mut sums = BTreeMap::<_, [u64; 4]>::new();
    for event in &events {
        let [space, kind] = ["space", "access"].map(|key| event[key].as_str().unwrap());
        let lanes: Vec<(u64, u64)> = serde_json::from_value(event["lanes"].clone()).unwrap();
        let size = number(&event["bytes"]);
        let [transactions, ideal] = match space {
            "global" => in_global(&lanes, size),
            "shared" => in_shared(&lanes, size, kind),
            _ => [in_scratch(&lanes, size, gpu), 0],
        };
        let own = sums
            .entry((lines[&number(&event["pc"])], space.into(), kind.into()))
            .or_default();
        for (sum, part) in own
            .iter_mut()
            .zip([1, lanes.len() as u64, transactions, ideal])
        {
            *sum += part;
        }
    }
    sums
}

fn lines_of(addresses: BTreeSet<u64>, code: &Path, source: &Path) -> BTreeMap<u64, u64> {
    let symbolizer =
        Invocation::new(tools::llvm("llvm-symbolizer")).args(["--output-style=JSON", "--obj"]);
    let said = symbolizer
        .arg(code)
        .args(addresses.iter().map(u64::to_string))
        .succeed();
    let answers: Vec<Value> = serde_json::from_str(&said.stdout).unwrap();
    let line = |answer: Value| {
        let mut frames = answer["Symbol"].as_array().unwrap().iter();
        frames
            .find(|it| Path::new(it["FileName"].as_str().unwrap()) == source)
            .map_or(0, |it| number(&it["Line"]))
    };
    addresses
        .into_iter()
        .zip(answers.into_iter().map(line))
        .collect()
}

fn in_global(lanes: &[(u64, u64)], size: u64) -> [u64; 2] {
    let bytes = BTreeSet::from_iter(
        lanes
            .iter()
            .flat_map(|&(_, address)| address..address + size),
    );
    let lines = BTreeSet::from_iter(bytes.iter().map(|byte| byte / LINE));
    [lines.len() as u64, (bytes.len() as u64).div_ceil(LINE)]
}

fn in_shared(lanes: &[(u64, u64)], size: u64, kind: &str) -> [u64; 2] {
    // AMD's table for `ds_read_b128`: the phase of each four lanes of a half wave.
    const WIDE_LOADS: [u64; 8] = [0, 1, 2, 3, 1, 0, 3, 2];
    let mut phases = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for &(lane, address) in lanes {
        let phase = match (size, kind) {
            (16, "load") => lane / 32 * 4 + WIDE_LOADS[lane as usize % 32 / 4],
            _ => lane / (4 * BANKS / size.max(4)),
        };
        for word in address / 4..=(address + size - 1) / 4 {
            let request = (word, (kind == "atomic").then_some(lane));
            phases
                .entry(phase)
                .or_default()
                .entry(word % BANKS)
                .or_default()
                .insert(request);
        }
    }
    let passes = phases
        .values()
        .map(|banks| banks.values().map(BTreeSet::len).max().unwrap());
    [passes.sum::<usize>() as u64, phases.len() as u64]
}

fn in_scratch(lanes: &[(u64, u64)], size: u64, gpu: Gpu) -> u64 {
    let lines = lanes.iter().flat_map(|&(lane, address)| {
        let offset = u64::from(address as u32);
        (offset / 4..=(offset + size - 1) / 4)
            .map(move |word| (word * gpu.wave_size + lane) * 4 / LINE)
    });
    BTreeSet::from_iter(lines).len() as u64
}
