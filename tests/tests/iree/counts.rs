//! Results are the CPU's with and without the plugin, and counts are what arithmetic says.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use gpupgo_tests::{Invocation, Profile, Scratch, tools};

use crate::programs::{self, Program};
use crate::release::{NEW, OLD, Release, releases};
use crate::work;

/// Returns the profile, once it accounts for exactly the work that the program needs.
fn check(scratch: &Scratch, release: Release, arch: &str, program: &Program) -> Profile {
    let path = |build: &str| scratch.path(&format!("{release}-{arch}-{build}.vmfb"));
    let (plain, counting, simple) = (path("plain"), path("counting"), path("simple"));
    release.plain(&program.source, arch, &plain).succeed();
    release.run(&plain, arch, program);

    let listing = release
        .with_plugin(&program.source, arch, &counting)
        .args(work::LIST)
        .succeed()
        .stderr;
    assert!(!listing.contains("gpupgo: "), "{listing}");
    let outcome = release.run(&counting, arch, program);
    let profile = outcome.profile(arch);
    let wave_size = if arch.starts_with("gfx9") { 64 } else { 32 };
    let dispatches = work::measure(&counting, &listing, &profile, wave_size);
    let done = Vec::from_iter(dispatches.iter().map(|dispatch| dispatch.2));
    assert_eq!(done, program.work, "IREE {release}, {arch}");
    for (name, lanes, _) in &dispatches {
        let waves = outcome.stats().kernel(name).waves;
        // Some releases give each element a workgroup of one lane.
        assert!(
            [waves * wave_size, waves].contains(lanes),
            "{name}: {lanes} lanes in {waves} waves"
        );
    }

    let compile = release.with_plugin(&program.source, arch, &simple);
    compile
        .env("GPUPGO_OPTIONS", "no-promote,slots=1")
        .succeed();
    profile.assert_matches(&release.run(&simple, arch, program).profile(arch), |_| true);
    profile
}

fn sorted_counts(profile: &Profile) -> Vec<u64> {
    let mut counts = profile.counts("dispatch_0").to_vec();
    counts.sort();
    counts
}

#[test]
fn an_elementwise_operation_with_a_dynamic_shape() {
    let scratch = Scratch::new("iree-elementwise");
    let length = 1000;
    for release in releases() {
        let profile = check(&scratch, release, "gfx942", &programs::elementwise(length));
        let lanes = length.next_multiple_of(64);
        match release {
            // A workgroup for each element, and no branch.
            OLD => assert_eq!(sorted_counts(&profile), [length]),
            // No loop goes round again. Idle lanes and busy ones part, and all enter and leave.
            NEW => assert_eq!(
                sorted_counts(&profile),
                [0, lanes - length, length, lanes, lanes]
            ),
            _ => {}
        }
    }
}

#[test]
fn a_reduction() {
    let scratch = Scratch::new("iree-reduction");
    for release in releases() {
        // These releases' own code adds undefined values where a last step is not whole.
        let is_faulty = (Release(3, 9)..=Release(3, 11)).contains(&release);
        let (rows, columns) = (3, if is_faulty { 3 * 4096 } else { 9000 });
        let mut program = programs::reduction(rows, columns);
        if release.stores_sums_from_every_lane() {
            program.work[0].stores *= 1024;
        }
        let profile = check(&scratch, release, "gfx942", &program);
        // A workgroup takes a row, and each lane one element or four at a step. The first lane stores the sum.
        let repeats = |size: u64, each| rows * size * (columns.div_ceil(size * each) - 1);
        match release {
            OLD => assert_eq!(
                sorted_counts(&profile),
                [rows, rows * 64, rows * 64, repeats(64, 1)]
            ),
            NEW => {
                let (waves, lanes) = (rows * 16, rows * 1024);
                assert_eq!(
                    sorted_counts(&profile),
                    [0, rows, waves, lanes, lanes, lanes, repeats(1024, 4)]
                );
            }
            _ => {}
        }
    }
}

#[test]
fn a_matmul() {
    let scratch = Scratch::new("iree-matmul");
    for release in releases() {
        check(&scratch, release, "gfx942", &programs::matmul());
    }
}

#[test]
fn a_matmul_on_the_other_processors() {
    let scratch = Scratch::new("iree-processors");
    for (release, arch) in [(OLD, "gfx90a"), (OLD, "gfx1100"), (NEW, "gfx1201")] {
        check(&scratch, release, arch, &programs::matmul());
    }
}

#[test]
fn a_small_network() {
    let scratch = Scratch::new("iree-mlp");
    for release in releases() {
        check(&scratch, release, "gfx942", &programs::mlp());
    }
}

#[test]
fn calls_switches_and_memory_cross_the_bridge() {
    let scratch = Scratch::new("iree-control-flow");
    let program = programs::elementwise(1000);
    let template = fs::read_to_string(tools::program("iree/control_flow.ll")).unwrap();
    for (release, workgroup) in [(OLD, 1), (NEW, 64)] {
        let text = scratch.write(
            "kernel.ll",
            template.replace("WORKGROUP", &workgroup.to_string()),
        );
        let kernel = scratch.path("kernel.bc");
        Invocation::new(tools::llvm("opt"))
            .arg(text)
            .arg("-o")
            .arg(&kernel)
            .succeed();
        let module = scratch.path(&format!("{release}-linked.vmfb"));
        (release.with_plugin(&program.source, "gfx942", &module))
            .arg(format!("--iree-link-bitcode={}", kernel.display()))
            .succeed();
        let profile = release.run(&module, "gfx942", &program).profile("gfx942");
        let counts = |name| {
            let mut functions = work::block_maps(&module)
                .into_iter()
                .flat_map(|map| map.functions);
            let function = functions
                .find(|function| function.name.contains(name))
                .unwrap();
            BTreeSet::from_iter(function.block_counts(profile.counts(name)).unwrap().lanes)
        };
        let (lanes, trips) = (
            1000u64.next_multiple_of(workgroup),
            (0..1000).map(|index| index % 7 + 1).sum(),
        );
        let kernel = BTreeSet::from([lanes, 1000, trips, trips - 1000]);
        assert_eq!(counts("elementwise"), kernel);
        // Of five indices, one returns early, two go by `next` and two do not.
        assert_eq!(counts("odd name"), BTreeSet::from([1000, 200, 400, 800]));
        assert_eq!(counts("product"), BTreeSet::from([1000]));
    }
}

#[test]
fn counts_stay_in_memory_if_promotion_copies_or_loses_irees_code() {
    let scratch = Scratch::new("iree-fallback");
    let (program, module) = (programs::reduction(3, 200), scratch.path("module.vmfb"));
    OLD.with_plugin(&program.source, "gfx942", &module)
        .succeed();
    let usual = OLD.run(&module, "gfx942", &program).profile("gfx942");
    let faults = [
        ("copied", "/call void (i32, ...) @gpupgo.iree/p"),
        ("removed", "/call void (i32, ...) @gpupgo.iree/d"),
        (
            "refuses",
            "s/= call i32 @llvm.amdgcn.workgroup.id.y/= call i31 @y/",
        ),
    ];
    for (word, edit) in faults {
        let script = format!(
            "#!/bin/sh\ncase $* in *no-promote*) edit= ;; *) edit='{edit}' ;; esac\n\
             '{}' \"$@\" | sed \"$edit\"\n",
            tools::llvm("opt").display(),
        );
        let (opt, module) = (
            scratch.write(word, script),
            scratch.path(&format!("{word}.vmfb")),
        );
        fs::set_permissions(&opt, fs::Permissions::from_mode(0o755)).unwrap();
        let compile = OLD.with_plugin(&program.source, "gfx942", &module);
        let warning = compile.env("LLVM_OPT", opt).succeed().stderr;
        assert!(
            warning.contains("stay in memory") && warning.contains(word),
            "{word}: {warning}"
        );
        usual.assert_matches(
            &OLD.run(&module, "gfx942", &program).profile("gfx942"),
            |_| true,
        );
    }
}
