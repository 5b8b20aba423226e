//! Times gathering and writing 100,000 functions in 1,000 tables, from host memory, beside a plain
//! write of as many bytes. Run it with `cargo bench -p gpupgo-rt`.

use std::io::Write;
use std::time::Instant;
use std::{env, fs, process::Command};

use gpupgo_format::table::{self, Record, Table};
use gpupgo_format::{names, profraw};
use gpupgo_rt::Image;
use zerocopy::IntoBytes;

const TABLES: u64 = 1000;
const FUNCTIONS: u64 = 100;
const COUNTERS: u64 = FUNCTIONS * 5;
const SLOTS: u64 = 16;

/// A module whose every cell holds 1 in every slot.
fn module(index: u64) -> Vec<u8> {
    let name = |function| format!("_ZN7library6detail6kernelILi{index}ELi{function}EEEvPKfS3_Pfmm");
    let names: Vec<String> = (0..FUNCTIONS).map(name).collect();
    let record = |name: &String| Record {
        name_ref: names::name_ref(name.as_bytes()).into(),
        counter_count: 5.into(),
        ..Record::default()
    };
    let records: Vec<Record> = names.iter().map(record).collect();
    let names = names::encode(names.iter().map(String::as_bytes));
    let names_at = (size_of::<Table>() + records.as_bytes().len()) as u64;
    let table = Table {
        magic: table::MAGIC.into(),
        version: table::VERSION.into(),
        profile_version: 10.into(),
        slot_count: SLOTS.into(),
        slot_stride: (COUNTERS * 8).into(),
        cells: (names_at + names.len() as u64).into(),
        cell_count: COUNTERS.into(),
        direct_count: COUNTERS.into(),
        counter_count: COUNTERS.into(),
        records: (size_of::<Table>() as u64).into(),
        record_count: FUNCTIONS.into(),
        names: names_at.into(),
        names_size: (names.len() as u64).into(),
        ..Table::default()
    };
    let cells = 1u64.to_le_bytes().repeat((SLOTS * COUNTERS) as usize);
    [table.as_bytes(), records.as_bytes(), &names, &cells].concat()
}

fn timed(label: &str, work: impl FnOnce()) {
    let start = Instant::now();
    work();
    println!("{label:<36}{:>5} ms", start.elapsed().as_millis());
}

fn measure() {
    let modules: Vec<Vec<u8>> = (0..TABLES).map(module).collect();
    for label in [
        "gather, and write a new file",
        "gather, and merge into that file",
    ] {
        timed(label, || {
            for bytes in &modules {
                gpupgo_rt::add_table("gfx942", 0, &Image { base: 0, bytes }).unwrap();
            }
            gpupgo_rt::write().unwrap();
        });
    }
    let mut paths = fs::read_dir(".").unwrap().map(|it| it.unwrap().path());
    let path = paths.find(|path| path.extension() == Some("profraw".as_ref()));
    let file = fs::read(path.unwrap()).unwrap();
    let profile = profraw::read(&file).unwrap();
    assert_eq!(profile.functions().len() as u64, TABLES * FUNCTIONS);
    assert!(
        profile
            .functions()
            .all(|function| function.counters == [2 * SLOTS; 5])
    );
    timed(
        &format!("baseline: write and sync {} MB", file.len() / 1_000_000),
        || {
            let mut copy = fs::File::create("copy").unwrap();
            copy.write_all(&file)
                .and_then(|()| copy.sync_data())
                .unwrap();
        },
    );
}

/// The runtime reads its file's name as the process starts, so a child does the work.
fn main() {
    if env::args().any(|argument| argument == "measure") {
        return measure();
    }
    let dir = tempfile::tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .arg("measure")
        .env("LLVM_PROFILE_FILE", "%m.profraw")
        .current_dir(&dir);
    assert!(child.status().unwrap().success());
}
