//! Wave data as the first release stored it, which every later one must read, and its corruptions.
//!
//! `table-v1-branches.bin` is a module's memory from [`common::BASE`], which has counted what the file holds.

mod common;

use common::read_table;
use gpupgo_format::waves::{self, Branch, BranchKind, Function, Placement, Waves};

const FILE: &[u8] = include_bytes!("fixtures/profile-v1.profraw.waves");
const TABLE: &[u8] = include_bytes!("fixtures/table-v1-branches.bin");

/// The same with two tallies after the branches.
const FILE_WITH_TALLIES: &[u8] = include_bytes!("fixtures/profile-v3.profraw.waves");

/// Where the description starts in the file, and where the first function's wave size lies.
const DESCRIPTION: usize = 32;
const WAVE_SIZE: usize = DESCRIPTION + 29;

fn branch(file: &str, line: u32, column: u32, kind: BranchKind, arm_count: u32) -> Branch {
    Branch {
        file: file.as_bytes().into(),
        line,
        column,
        kind,
        arm_count,
    }
}

fn kernel() -> Function {
    Function {
        name: b"kernel".into(),
        hash: 0x1111,
        wave_size: 64,
        placement: Placement::Source,
        first_line: None,
        branches: vec![
            branch("/src/a.hip", 7, 9, BranchKind::Condition, 0),
            branch("/src/a.hip", 300, 3, BranchKind::Switch, 0),
        ],
    }
}

fn stored() -> Waves {
    let library = Function {
        name: b"library".into(),
        hash: 0x3333,
        wave_size: 32,
        placement: Placement::Ir,
        first_line: None,
        branches: vec![branch("", 0, 0, BranchKind::Condition, 2)],
    };
    let mut waves = Waves::default();
    waves.add(kernel(), &[4, 200, 1, 0, 0, 0]).unwrap();
    let counters = [5 << 32, 160 << 32, 3, 5 << 32, 3];
    waves.add(library, &counters).unwrap();
    waves
}

fn figures(waves: &Waves) -> Vec<Vec<u64>> {
    let counts = waves.branches().map(|(_, _, counts)| counts);
    (counts.map(|c| [&[c.waves, c.lanes, c.diverged], c.arms].concat())).collect()
}

#[test]
fn the_file_and_the_table_hold_the_same_branches() {
    for file in [FILE, include_bytes!("fixtures/profile-v2.profraw.waves")] {
        assert_eq!(waves::read(file), Ok(stored()));
    }
    assert_eq!(
        waves::write(&stored()),
        [&FILE[..8], &[3], &FILE[9..], &[0; 8]].concat()
    );
    let profile = read_table(TABLE).unwrap();
    assert_eq!(profile.waves, stored());
    assert_eq!(profile.functions().next().unwrap().counters, [200]);
}

#[test]
fn tallies_are_stored_and_summed_by_key_and_length() {
    let mut waves = stored();
    waves.add_tally(u64::MAX, &[1 << 40]);
    waves.add_tally(7, &[1, 0, 3]);
    waves.add_tally(8, &[0, 0]);
    assert_eq!(waves::write(&waves), FILE_WITH_TALLIES);

    waves.add_tally(7, &[5]);
    waves.merge(&waves::read(FILE_WITH_TALLIES).unwrap());
    let expected = [(7, &[5][..]), (7, &[2, 0, 6]), (u64::MAX, &[2 << 40])];
    assert_eq!(Vec::from_iter(waves.tallies()), expected);
    waves.clear_counts();
    assert_eq!(waves.tallies().len(), 0);

    let cuts = 0..FILE_WITH_TALLIES.len();
    assert!(
        cuts.into_iter()
            .all(|length| waves::read(&FILE_WITH_TALLIES[..length]).is_err())
    );
}

#[test]
fn a_function_keeps_its_first_line() {
    let mut waves = stored();
    let placed = Function {
        first_line: Some(300),
        ..kernel()
    };
    waves.add(placed, &[1, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(waves.functions().count(), 3);
    assert_eq!(waves::read(&waves::write(&waves)), Ok(waves));
}

#[test]
fn only_equal_functions_are_summed() {
    let mut more = Waves::default();
    more.add(kernel(), &[1, 64, 0, 2, 3, 1]).unwrap();
    let narrow = Function {
        wave_size: 32,
        ..kernel()
    };
    more.add(narrow, &[9, 9, 0, 8, 8, 0]).unwrap();
    let mut sum = stored();
    sum.merge(&more);
    let library = [5 << 32, 160 << 32, 3, 5 << 32, 3];
    let expected = [
        &[9, 9, 0][..],
        &[8, 8, 0],
        &[5, 264, 1],
        &[2, 3, 1],
        &library,
    ];
    assert_eq!(figures(&sum), expected);

    assert!(sum.add(kernel(), &[1, 2, 3]).is_err());
    sum.clear_counts();
    assert_eq!(figures(&sum).concat(), [0; 17]);
}

#[test]
fn a_bad_file_is_refused_by_field() {
    for (offset, patch, start) in [
        (0, &[0][..], "magic: not"),
        (8, &[0], "version: there is no"),
        (8, &[4], "version: wave format 4 is newer"),
        (16, &[0xff; 8], "description_size: needs"),
        (24, &[12], "counter_count: is 12, but the branches have 11"),
        (DESCRIPTION, &[0xff, 0xff, 0x7f], "file_count: needs"),
        (DESCRIPTION + 1, &[0xff, 0xff, 1], "file: 32767 is over"),
        (DESCRIPTION + 13, &[1], "function_count: leaves"),
        (WAVE_SIZE, &[0], "wave_size: is 0"),
        (WAVE_SIZE, &[0x81, 8], "wave_size: 1025 is over"),
        (WAVE_SIZE + 1, &[4], "placement: is 4"),
        (WAVE_SIZE + 2, &[127], "branch_count: needs"),
        (WAVE_SIZE + 3, &[2], "file_index: is 2"),
        (WAVE_SIZE + 4, &[128, 128, 128, 128, 16], "line: 4294967296"),
        (WAVE_SIZE + 6, &[2], "kind: is 2"),
    ] {
        let mut bytes = FILE.to_vec();
        bytes[offset..][..patch.len()].copy_from_slice(patch);
        let message = waves::read(&bytes).expect_err(start).to_string();
        assert!(message.starts_with(start), "{message}");
    }
    assert!(waves::read(&[FILE, &[0]].concat()).is_err());
    assert!((0..FILE.len()).all(|length| waves::read(&FILE[..length]).is_err()));
    assert!((0..TABLE.len()).all(|length| read_table(&TABLE[..length]).is_err()));
}

#[test]
fn what_is_read_from_corrupt_input_can_be_written_and_read_again() {
    let corruptions = |original: &'static [u8]| {
        (0..original.len()).flat_map(move |index| {
            [0, 1, 0x7f, 0x80, 0xff].map(|byte| {
                let mut bytes = original.to_vec();
                bytes[index] = byte;
                bytes
            })
        })
    };
    let files = corruptions(FILE).chain(corruptions(FILE_WITH_TALLIES));
    let files = files.flat_map(|bytes| waves::read(&bytes));
    let tables = corruptions(TABLE).flat_map(|bytes| read_table(&bytes));
    for read in files.chain(tables.map(|profile| profile.waves)) {
        assert_eq!(waves::read(&waves::write(&read)), Ok(read));
    }
}
