use gpupgo_format::module::{Image, Module};

use super::*;

const LIMIT: Duration = Duration::from_millis(20);

/// A profile with wave data, `times` over.
fn profile(times: u64) -> Profile {
    const BASE: u64 = 0x7f00_0000_1000;
    let bytes = include_bytes!("../../../../format/tests/fixtures/table-v1-branches.bin");
    let image = Image { base: BASE, bytes };
    let module = Module::read(&image, BASE).unwrap();
    let (counts, mut profile) = (
        module.read_counts(&image).unwrap(),
        Profile::new(module.kind()),
    );
    (0..times).for_each(|_| module.add_to(&mut profile, &counts).unwrap());
    profile
}

fn add(path: &Path, times: u64) -> Result<(), StoreError> {
    Draft::lock(path, LIMIT)?.add(&profile(times))
}

fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_file_is_added_to_or_replaced_and_nothing_else_is_left() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("new/p");
    add(&path, 1).and(add(&path, 2)).unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(3)));
    let draft = Draft::lock(&path, LIMIT).unwrap();
    assert!(matches!(add(&path, 1), Err(StoreError::Locked(_))));
    draft.replace(&profile(2)).unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(2)));
    assert_eq!(names(&dir.path().join("new")), ["p", "p.waves"]);
}

#[test]
fn a_kill_between_the_two_files_leaves_the_old_pair() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("p");
    let kill_in_mid_write = || {
        let draft = Draft::lock(&path, LIMIT).unwrap();
        draft.prepare(&profile(100)).unwrap();
        draft.file.unlock().unwrap();
        std::mem::forget(draft);
    };
    kill_in_mid_write();
    assert_eq!(read(&path).unwrap(), None);
    for times in 1..3 {
        add(&path, 1).unwrap();
        kill_in_mid_write();
        assert_eq!(read(&path).unwrap(), Some(profile(times)));
    }
    add(&path, 1).unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(3)));
    assert_eq!(names(dir.path()), ["p", "p.waves"]);
}

#[test]
fn a_kill_just_after_both_leaves_the_new_pair() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("p");
    add(&path, 1).unwrap();
    let draft = Draft::lock(&path, LIMIT).unwrap();
    draft.prepare(&profile(5)).unwrap();
    draft.publish().unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(5)));
    add(&path, 1).unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(6)));
}

#[test]
fn a_write_that_fails_half_way_is_undone() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("p");
    add(&path, 1).unwrap();
    Draft::lock(&path, LIMIT)
        .unwrap()
        .prepare(&profile(5))
        .unwrap();
    assert_eq!(read(&path).unwrap(), Some(profile(1)));
    assert_eq!(names(dir.path()), ["p", "p.waves"]);
}
