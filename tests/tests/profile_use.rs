//! A device profile goes back into the compiler.

use gpupgo_tests::{Build, Mode, Scratch};

/// The count that the compiler attached to the entry of a function of `module`.
fn entry_count(module: &str, function: &str) -> Option<u64> {
    let mut definitions = module.lines().filter(|line| line.starts_with("define "));
    let definition = definitions.find(|line| line.contains(function))?;
    let node = definition.split_once("!prof ")?.1.split(' ').next()?;
    let prefix = format!("{node} = !{{!\"function_entry_count\", i64 ");
    let count = module.lines().find_map(|line| line.strip_prefix(&prefix))?;
    count.trim_end_matches('}').parse().ok()
}

/// The program has indirect calls and a variable `memcpy`, whose value sites must be declared.
fn verify_round_trip(mode: Mode, level: u8, arch: &str) {
    let scratch = Scratch::new(&format!("profile-use-{mode:?}-{level}"));
    let recipe = |sources: &[&str]| Build::new(sources).bare().opt(level).arch(arch);
    let sources = ["counts/language.hip", "counts/language_other.hip"];
    let counting = recipe(&sources).ours(mode).link(&scratch.path("counting"));
    let counted = counting.run().succeed();
    let flags = [
        "-Xarch_device",
        &format!("-fprofile-use={}", counted.profile(arch).path.display()),
        "-Wprofile-instr-missing",
        "-Wprofile-instr-out-of-date",
        "-Wprofile-instr-unprofiled",
    ];

    let optimised = recipe(&sources).flags(flags);
    let path = scratch.path("optimised");
    let linked = optimised.linker(&path).succeed();
    assert!(linked.stderr.is_empty(), "{linked}");
    let rerun = optimised.program_at(&path).run().succeed();
    rerun.assert_prints_as(&counted);

    let module = recipe(&sources[..1])
        .flags(flags)
        .compiler()
        .args(["--offload-device-only", "-emit-llvm", "-S", "-o", "-"])
        .succeed()
        .stdout;
    for kernel in ["calls_indirectly", "copies_bytes", "namesake_kernel"] {
        assert_eq!(entry_count(&module, kernel), Some(70), "{kernel}");
    }
    assert_eq!(entry_count(&module, "never_launched"), Some(0));
}

#[test]
fn generate_at_o2() {
    verify_round_trip(Mode::Generate, 2, "gfx1100");
}

#[test]
fn generate_at_o3() {
    verify_round_trip(Mode::Generate, 3, "gfx942");
}

#[test]
fn front_end() {
    verify_round_trip(Mode::FrontEnd, 2, "gfx942");
}
