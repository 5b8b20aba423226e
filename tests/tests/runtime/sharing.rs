//! Many processes: on one `%m` file, and as the ranks of a job.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use gpupgo_tests::{Invocation, Profile, Run, tools};

use crate::programs::*;

fn merging(words: &str, paths: &[&Path], dir: &Path) -> Run {
    run_with(&SCRIPT, words, paths)
        .env("LLVM_PROFILE_FILE", "%m.profraw")
        .in_dir(dir)
}

#[test]
fn runs_that_load_different_code_share_a_file() {
    let dir = new_dir("varied");
    quietly(merging("launch first", &[], &dir));
    quietly(merging("load {} run loaded", &[&MODULE], &dir));
    let outcome = quietly(merging(
        "load {} run loaded launch first launch first",
        &[&MODULE],
        &dir,
    ));
    assert_eq!(device_files(&outcome).len(), 1);
    assert_counts(&outcome, "first", launches(3));
    assert_counts(&outcome, "loaded", launches(2));
}

#[test]
fn a_pool_is_chosen_by_process_id() {
    let outcome = quietly(run("pid launch first").env("LLVM_PROFILE_FILE", "%7m.profraw"));
    let pool = outcome.stdout.trim().parse::<u32>().unwrap() % 7;
    let [file] = &device_files(&outcome)[..] else {
        panic!("{:?}", outcome.raw_profiles())
    };
    assert!(file.ends_with(&format!("_{pool}.profraw")), "{file}");
}

#[test]
fn a_corrupt_or_locked_file_stays_and_the_new_counts_are_rescued() {
    let dir = new_dir("corrupt");
    let [file] = &device_files(&quietly(merging("launch first", &[], &dir)))[..] else {
        panic!()
    };
    let rescued = file.replace("gfx1100.", "gfx1100.rescued.");
    let whole = fs::read(dir.join(file)).unwrap();
    let assert_rescued = |old: &[u8], cause: &str, total| {
        fs::write(dir.join(file), old).unwrap();
        let outcome = merging("launch first", &[], &dir)
            .env("GPUPGO_TIMEOUT", "2")
            .succeed();
        assert_eq!(
            complaints(&outcome),
            [format!("cannot update {file}, so wrote {rescued}: {cause}")]
        );
        assert_eq!(fs::read(dir.join(file)).unwrap(), old);
        assert_file(&outcome, &rescued, total);
    };
    let (header, record) = if tools::raw_version() == 10 {
        (128, 64)
    } else {
        (152, 72)
    };
    let cause = format!("NumData: needs {} bytes, but only 10 are left", 3 * record);
    assert_rescued(&whole[..header + 10], &cause, 1);

    let lock = File::create(dir.join(format!(".{file}.tmp"))).unwrap();
    lock.lock().unwrap();
    assert_rescued(
        &whole,
        "another process has held its lock for 2s (GPUPGO_TIMEOUT)",
        2,
    );
}

/// Every fourth process loads other code, writes again and again, and is killed meanwhile. None
/// launches a kernel, as HIP's first launch would take most of the time.
#[test]
fn sixty_four_processes_at_once_some_killed() {
    let dir = new_dir("crowd");
    let spawn = |module: &Path, words: &str| -> Child {
        let mut child = Command::new(&*LINKED)
            .args(["load", text(module), "pid", "await-input"])
            .args(words.split_whitespace())
            .env("LD_PRELOAD", tools::product("libgpupgo_sim_preload.so"))
            .env("GPUPGO_SIM_GPUS", "gfx1100")
            .env("LLVM_PROFILE_FILE", "%m.profraw")
            .env("GPUPGO_TIMEOUT", "300")
            .current_dir(&dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    };
    let writes = "write ".repeat(5000) + "kill";
    let mut doomed: Vec<Child> = (0..16).map(|_| spawn(&MODULE, &writes)).collect();
    let mut others: Vec<Child> = (0..48).map(|_| spawn(&PRESET, "write")).collect();
    for child in doomed.iter_mut().chain(&mut others) {
        drop(child.stdin.take());
    }
    for child in &mut doomed {
        std::thread::sleep(Duration::from_millis(u64::from(child.id()) % 40));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    for child in others {
        assert!(child.wait_with_output().unwrap().status.success());
    }

    let names = fs::read_dir(&dir)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let files: Vec<_> = names
        .filter(|name| name.as_encoded_bytes().starts_with(b"gfx"))
        .collect();
    assert_eq!(files.len(), 1, "{files:?}");
    assert_eq!(
        Profile::read(&dir.join(&files[0])).counts("preset"),
        [48 * 5]
    );
}

#[test]
fn ranks_under_mpirun_each_count_once() {
    let gpupgo = tools::product("gpupgo");
    let launcher = [
        text(&gpupgo),
        "run",
        "--sim",
        "gfx1100",
        "--out",
        "out",
        "--",
    ];
    let mpirun = tools::setting("MPIRUN");
    let mpirun = [&mpirun, "--allow-run-as-root", "--oversubscribe", "-n", "4"];
    // Rank r launches r + 1 times, and then all write at once.
    let script = "exec \"$0\" $(yes launch first | head -n $((OMPI_COMM_WORLD_RANK + 1)))";
    for (name, order) in [
        ("ranks-inside", [&mpirun[..], &launcher]),
        ("ranks-outside", [&launcher[..], &mpirun]),
    ] {
        let (dir, words) = (new_dir(name), order.concat());
        let ranks = Invocation::new(words[0]).args(&words[1..]);
        let ranks = ranks.args(["sh", "-c", script, text(&SCRIPT)]);
        let output = ranks.current_dir(&dir).succeed();
        assert!(!output.stderr.contains("gpupgo"), "{output}");

        let merge = Invocation::new(&gpupgo).args(["merge", "out", "-o", "merged"]);
        let merged = merge.current_dir(&dir).succeed();
        assert!(
            merged.stderr.contains("gfx1100.profdata from 4"),
            "{merged}"
        );
        let profile = Profile::read(&dir.join("merged/gfx1100.profdata"));
        assert_eq!(profile.counts("first"), launches(1 + 2 + 3 + 4));
    }
}

#[test]
fn a_locked_file_that_is_replaced_needs_no_rescue_and_outdates_an_old_one() {
    let dir = new_dir("locked-plain");
    let file = "gfx1100.default.profraw";
    quietly(run("launch first").in_dir(&dir));
    fs::copy(dir.join(file), dir.join("gfx1100.rescued.default.profraw")).unwrap();
    let lock = File::create(dir.join(format!(".{file}.tmp"))).unwrap();
    lock.lock().unwrap();
    let run = run("launch first write launch first").env("GPUPGO_TIMEOUT", "1");
    assert_counts(&quietly(run.in_dir(&dir)), "first", launches(2));
}
