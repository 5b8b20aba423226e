use gpupgo_format::module::Image;

use super::*;

pub fn module(target: &str) -> Arc<Described> {
    const BASE: u64 = 0x7f00_0000_1000;
    let bytes = include_bytes!("../../../format/tests/fixtures/table-v1.bin");
    Arc::new(Described {
        module: Module::read(&Image { base: BASE, bytes }, BASE).unwrap(),
        target: target.to_owned(),
    })
}

/// Each of the module's counters at `count`, and each byte of its bitmaps at `bits`.
pub fn totals(described: &Described, count: u64, bits: u8) -> Counts {
    let table = described.module.table();
    Counts {
        counters: vec![count; table.counter_count.get() as usize],
        bitmaps: vec![bits; table.bitmaps_size.get() as usize],
        ..Counts::default()
    }
}

pub fn id(image: u64) -> TableId {
    TableId {
        image,
        symbol: 1,
        address: 2,
    }
}

/// What a profile that was made of [`totals`] holds.
pub fn count_in(profile: &Profile) -> u64 {
    profile.functions().next().map_or(0, |it| it.counters[0])
}

fn read(ledger: &mut Ledger, image: u64, count: u64, bits: u8) {
    let described = module("gfx942");
    let totals = totals(&described, count, bits);
    ledger.update(id(image), described, totals);
}

fn account(ledger: &mut Ledger) -> &mut Account {
    ledger.accounts(Due::All).next().unwrap()
}

/// What a write would add to a file, and what it would replace one with.
fn due(ledger: &mut Ledger) -> [u64; 2] {
    let account = account(ledger);
    [count_in(account.unwritten()), count_in(&account.whole())]
}

#[test]
fn only_differences_are_entered_until_an_image_is_forgotten() {
    let mut ledger = Ledger::default();
    for (image, count) in [(1, 5), (1, 5), (1, 7), (2, 100)] {
        read(&mut ledger, image, count, 0);
    }
    assert_eq!(due(&mut ledger), [107; 2]);
    ledger.forget_images(1..=1);
    read(&mut ledger, 1, 7, 0);
    read(&mut ledger, 2, 100, 0);
    assert_eq!(due(&mut ledger), [114; 2]);
}

#[test]
fn a_reset_spares_final_writes_and_a_new_file_gets_all_since() {
    let mut ledger = Ledger::default();
    read(&mut ledger, 1, 1, 0);
    account(&mut ledger).commit(Commit::Final);
    read(&mut ledger, 1, 11, 0);
    account(&mut ledger).commit(Commit::Provisional);
    assert_eq!(due(&mut ledger), [0, 11]);
    ledger.reset();
    read(&mut ledger, 1, 111, 0);
    assert_eq!(due(&mut ledger), [100, 101]);
    account(&mut ledger).commit(Commit::Final);
    ledger.start_new_files();
    assert_eq!(due(&mut ledger), [100, 100]);
}

#[test]
fn a_bit_that_is_set_again_after_a_reset_is_entered_again() {
    let mut ledger = Ledger::default();
    let has_bits = |ledger: &mut Ledger| {
        let mut functions = account(ledger).unwritten().functions();
        functions.any(|function| function.bitmap.iter().any(|&bits| bits != 0))
    };
    read(&mut ledger, 1, 1, 4);
    ledger.note_cleared(id(1));
    ledger.reset();
    assert!(!has_bits(&mut ledger));
    read(&mut ledger, 1, 1, 4);
    assert!(has_bits(&mut ledger));
}

#[test]
fn a_failed_write_is_due_again_but_not_as_a_change() {
    let mut ledger = Ledger::default();
    read(&mut ledger, 1, 1, 0);
    account(&mut ledger).fail();
    let counts = [Due::Unwritten, Due::Changed].map(|due| ledger.accounts(due).count());
    assert_eq!((counts, ledger.has_failed()), ([1, 0], true));
}
