//! Block maps as releases stored them, and the counts that follow from their counters.

#![cfg(feature = "blocks")]

use gpupgo_format::blocks::{
    Access, AccessKind, Block, BlockMap, BranchId, Callee, Counters, Edge, Function, Mask, Place,
    Space, Work,
};

/// A loop around a choice, as version 1 stores it.
const VERSION_1: &[u8] = br#"{"version":1,"files":["/a.mlir"],"functions":[{"name":"k","hash":18446744073709551615,"is_kernel":true,"blocks":[
    {"successors":[1],"counter":null,"instructions":2,"lines":[{"file":0,"line":7,"instructions":1}]},
    {"successors":[2,3],"counter":null,"instructions":3,"lines":[]},
    {"successors":[4],"counter":1,"instructions":1,"lines":[]},
    {"successors":[4],"counter":0,"instructions":1,"lines":[]},
    {"successors":[1,5],"counter":null,"instructions":2,"lines":[]},
    {"successors":[],"counter":2,"instructions":1,"lines":[]}]}]}"#;

const VERSION_2: &[u8] = include_bytes!("fixtures/blocks-v2.bin");

fn function(blocks: &[(&[usize], Option<usize>)]) -> Function {
    let block = |&(successors, counter): &(&[usize], _)| Block {
        successors: successors.iter().copied().map(Edge::to).collect(),
        counter,
        ..Block::default()
    };
    Function {
        name: "k".into(),
        counters: Counters::Tally { key: 300 },
        is_kernel: true,
        is_optimised: true,
        place: None,
        launches: None,
        blocks: blocks.iter().map(block).collect(),
        masks: Vec::new(),
        accesses: Vec::new(),
    }
}

#[track_caller]
fn assert_counts(function: &Function, counters: &[u64], lanes: &[u64], are_exact: bool) {
    let counts = function.block_counts(counters).unwrap();
    assert_eq!((&counts.lanes[..], counts.are_exact), (lanes, are_exact));
}

#[test]
fn version_1_gives_every_block_its_count_and_its_lines() {
    let map = BlockMap::parse_all(VERSION_1).unwrap().remove(0);
    let function = &map.functions[0];
    assert_eq!(function.counters, Counters::Record { hash: u64::MAX });
    assert_counts(function, &[70, 30, 10], &[10, 100, 30, 70, 100, 10], true);
    let (entry, place) = (&function.blocks[0], map.places[0]);
    assert_eq!((entry.instructions(), entry.work[0].place), (2, Some(0)));
    assert_eq!(
        (&map.files[place.file][..], place.line),
        (&b"/a.mlir"[..], 7)
    );
}

#[test]
fn version_2_is_read_and_written_as_it_was_stored() {
    let mut kernel = function(&[(&[1], Some(0)), (&[], None)]);
    (kernel.place, kernel.launches) = (Some(0), Some(5));
    let last = &mut kernel.blocks[1];
    last.iterations = Some(8);
    last.work.push(Work {
        place: Some(1),
        instructions: 9,
    });
    last.calls = vec![Callee::Named("f".into()), Callee::Indirect];
    let branches = vec![BranchId {
        name_ref: 1,
        hash: 2,
        index: 3,
    }];
    kernel.masks.push(Mask {
        start: 0,
        counter: 1,
        parent: None,
        branches,
    });
    kernel.accesses.push(Access {
        place: Some(1),
        space: Space::Shared,
        kind: AccessKind::Atomic,
        bytes: 4,
        counter: 2,
    });
    let places = [(7, 0, None), (3, 12, Some(0))];
    let map = BlockMap {
        wave_size: 64,
        files: vec![b"/a".into()],
        places: places
            .map(|(line, column, caller)| Place {
                file: 0,
                line,
                column,
                caller,
            })
            .into(),
        functions: vec![kernel],
    };
    assert_eq!(map.to_bytes(), VERSION_2);
    let linked = BlockMap::parse_all(&VERSION_2.repeat(2)).unwrap();
    assert!(linked.len() == 2 && linked.iter().all(|read| *read == map));
}

#[test]
fn a_damaged_or_later_map_is_refused_and_nothing_panics() {
    let later = [&VERSION_2[..8], &[3], &VERSION_2[9..]].concat();
    assert!(
        BlockMap::parse_all(&later)
            .unwrap_err()
            .to_string()
            .contains("newer gpupgo")
    );
    assert!((1..VERSION_2.len()).all(|length| BlockMap::parse_all(&VERSION_2[..length]).is_err()));
    for at in 0..VERSION_2.len() {
        for byte in [0, 1, 2, 0x7f, 0xff] {
            let changed = [&VERSION_2[..at], &[byte], &VERSION_2[at + 1..]].concat();
            let maps = BlockMap::parse_all(&changed).unwrap_or_default();
            for function in maps.iter().flat_map(|map| &map.functions) {
                let counts = function.block_counts(&[u64::MAX, 3, 0]);
                assert!(counts.map_or(true, |it| it.lanes.len() == function.blocks.len()));
            }
        }
    }
}

#[test]
fn a_count_may_be_a_difference_unless_the_counters_disagree() {
    let blocks: [(&[_], _); 7] = [
        (&[1], None),
        (&[2, 3], None),
        (&[4], Some(1)),
        (&[4], None),
        (&[6, 5], None),
        (&[], Some(2)),
        (&[1], Some(0)),
    ];
    let function = function(&blocks);
    assert_counts(
        &function,
        &[90, 30, 10],
        &[10, 100, 30, 70, 100, 10, 90],
        true,
    );
    assert!(function.block_counts(&[90, 30]).is_err());
    for counters in [[90, 101, 10], [u64::MAX, 0, 1]] {
        assert!(!function.block_counts(&counters).unwrap().are_exact);
    }
}

#[test]
fn an_uncounted_branch_is_estimated_and_spoils_no_count_around_it() {
    // A loop whose only counter comes after a library's `if`.
    let mut function = function(&[
        (&[1], Some(0)),
        (&[2, 3], None),
        (&[3], None),
        (&[1, 4], Some(1)),
        (&[], None),
    ]);
    function.blocks[1].successors[1].likelihood = 3;
    assert_counts(&function, &[10, 400], &[10, 400, 100, 400, 10], false);
}

#[test]
fn an_uncounted_loop_runs_its_assumed_iterations() {
    let mut function = function(&[(&[1], Some(0)), (&[1, 2], None), (&[], None)]);
    function.blocks[1].iterations = Some(6);
    assert_counts(&function, &[10], &[10, 60, 10], false);
}

#[test]
fn copies_split_their_counter_by_the_lanes_that_came_to_them() {
    // One `if`, inlined into both arms of another.
    let blocks: [(&[_], _); 6] = [
        (&[1, 3], Some(0)),
        (&[2, 5], Some(1)),
        (&[5], Some(2)),
        (&[4, 5], None),
        (&[5], Some(2)),
        (&[], None),
    ];
    assert_counts(
        &function(&blocks),
        &[100, 90, 50],
        &[100, 90, 45, 10, 5, 100],
        false,
    );
}

#[test]
fn an_edge_may_have_the_counter_that_a_block_would_lack() {
    let mut function = function(&[(&[1, 2], Some(0)), (&[2], None), (&[], None)]);
    assert_eq!(function.lacking_counters(0..3), [1]);
    function.blocks[0].successors[1].counter = Some(1);
    assert_eq!(function.lacking_counters(0..3), [0; 0]);
    assert_counts(&function, &[1024, 24], &[1024, 1000, 1024], true);
}

#[test]
fn a_loop_is_entered_no_more_often_than_it_runs() {
    // Nothing counts the branch before the loop, nor the block that prepares it.
    let guarded = function(&[
        (&[1, 3], Some(0)),
        (&[2], None),
        (&[2, 3], Some(1)),
        (&[], None),
    ]);
    assert_counts(&guarded, &[1000, 7], &[1000, 7, 7, 1000], false);
}
