//! MC/DC, from the kernel's bitmaps to stock `llvm-cov`.

use gpupgo_tests::{Build, Invocation, Mode, Outcome, Program, tools};

use crate::programs::*;

/// Each test vector that ran, as `a b c = result`, and which conditions were shown to matter.
fn vectors(program: &Program, outcome: &Outcome) -> (Vec<String>, Vec<bool>) {
    let arch = program.processors()[0];
    let shown = Invocation::new(tools::llvm("llvm-cov"))
        .args(["show", "--show-mcdc", "--instr-profile"])
        .arg(outcome.profile(arch).path)
        .args(program.code_objects(arch))
        .succeed();
    assert_eq!(shown.stderr, "");
    let rows = || shown.stdout.lines().map(str::trim_start);
    let rows = || rows().filter_map(|row| row.strip_prefix('|'));
    let mut vectors: Vec<String> = rows()
        .filter_map(|row| Some(row.split_once('{')?.1.replace([',', '}', ' '], "")))
        .collect();
    vectors.sort();
    let pairs = rows().filter_map(|row| row.split_once("-Pair: "));
    let covered = pairs.map(|(_, verdict)| verdict.starts_with("covered"));
    (vectors, covered.collect())
}

#[test]
fn the_vectors_of_all_lanes_launches_and_runs_are_joined() {
    for (level, arch) in [(2, "gfx942"), (0, "gfx1100")] {
        let build = Build::new(["runtime/decision.hip"]).bare().opt(level);
        let build = build.arch(arch).ours(Mode::Coverage);
        let name = format!("decision-{arch}");
        let program = build.flag("-fcoverage-mcdc").link(&path(&name));
        let dir = new_dir(&format!("{name}.runs"));
        let run = |thirds: &[&str]| {
            let run = program.run().args(thirds).in_dir(&dir);
            let outcome = quietly(run.env("LLVM_PROFILE_FILE", "%m.profraw"));
            vectors(&program, &outcome)
        };

        // No thread has index 100, so `c` is never true.
        let (seen, covered) = run(&["100"]);
        assert_eq!(seen, ["F-F=F", "TFF=F", "TT-=T"]);
        assert_eq!(covered, [true, true, false]);

        // A reset drops the vectors before it, and those that run again are seen again.
        let fresh = program.run().args(["99", "reset", "100"]);
        assert_eq!(vectors(&program, &quietly(fresh)).0, seen);

        // In each launch, one lane alone takes a new path.
        let (seen, covered) = run(&["99", "69"]);
        assert_eq!(seen, ["F-F=F", "F-T=T", "TFF=F", "TFT=T", "TT-=T"]);
        assert_eq!(covered, [true; 3]);
        assert_eq!(run(&["100"]).0, seen);
    }
}
