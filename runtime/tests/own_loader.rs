//! The Rust API, in a process of its own because the runtime's state is the process's.

#[path = "../../examples/own_loader.rs"]
#[expect(dead_code, reason = "the test stands in for its `main`")]
mod example;

use std::{env, fs, process::Command};

use gpupgo_format::profraw;
use gpupgo_rt::Image;

const TABLE: &[u8] = include_bytes!("../../format/tests/fixtures/table-v1.bin");
const BASE: u64 = 0x7f00_0000_1000;
const IN_CHILD: &str = "OWN_LOADER_CHILD";

#[test]
fn tables_are_added_reset_and_written_at_exit() {
    if env::var_os(IN_CHILD).is_some() {
        let add = |target, bytes| gpupgo_rt::add_table(target, BASE, &Image { base: BASE, bytes });
        add("gfx942", TABLE).unwrap();
        gpupgo_rt::reset();
        let base = format!("{BASE:#x}");
        let arguments = [
            "../format/tests/fixtures/table-v1.bin",
            &base,
            &base,
            "gfx942",
        ];
        example::write_profiles(&arguments.map(str::to_owned)).unwrap();
        add("gfx942", TABLE).unwrap();
        add("gfx942", &TABLE[..200]).unwrap_err();
        add("gfx\0", TABLE).unwrap_err();
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let child = Command::new(env::current_exe().unwrap())
        .env(IN_CHILD, "1")
        .env("LLVM_PROFILE_FILE", dir.path().join("own.profraw"))
        .output()
        .unwrap();
    assert!(child.status.success(), "{child:?}");
    let profile = profraw::read(&fs::read(dir.path().join("gfx942.own.profraw")).unwrap()).unwrap();
    let kernel = profile
        .functions()
        .find(|function| function.name == b"kernel");
    assert_eq!(kernel.unwrap().counters, [222, 444, 1554]);
}
