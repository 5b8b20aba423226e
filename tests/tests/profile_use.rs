//! A device profile goes back into the compiler.

use gpupgo_tests::{ARCHES, Build, Invocation, Mode, Scratch, Trained, tools};

/// They have indirect calls and a variable `memcpy`, whose value sites must be declared.
const SOURCES: [&str; 2] = ["counts/language.hip", "counts/language_other.hip"];

/// The count that the compiler attached to the entry of a function of `module`.
fn entry_count(module: &str, function: &str) -> Option<u64> {
    let mut definitions = module.lines().filter(|line| line.starts_with("define "));
    let definition = definitions.find(|line| line.contains(function))?;
    let node = definition.split_once("!prof ")?.1.split(' ').next()?;
    let prefix = format!("{node} = !{{!\"function_entry_count\", i64 ");
    let count = module.lines().find_map(|line| line.strip_prefix(&prefix))?;
    count.trim_end_matches('}').parse().ok()
}

fn assert_entry_counts(module: &str) {
    for kernel in ["calls_indirectly", "copies_bytes", "namesake_kernel"] {
        assert_eq!(entry_count(module, kernel), Some(70), "{kernel}");
    }
    assert_eq!(entry_count(module, "never_launched"), Some(0));
}

#[test]
fn stock_clang_takes_it_without_the_plugin() {
    let scratch = Scratch::new("profile-use-stock");
    let recipe = Build::new(SOURCES).bare().quiet();
    let counting = recipe.clone().ours(Mode::Generate);
    let counted = counting.link(&scratch.path("counting")).run().succeed();
    let recipe = recipe.stock_use(&counted.profile("gfx1100").path);
    let rerun = recipe.link(&scratch.path("optimised")).run().succeed();
    rerun.assert_prints_as(&counted);

    let first = recipe.only(&recipe.sources()[0]).compiler();
    let words = ["--offload-device-only", "-emit-llvm", "-S", "-o", "-"];
    assert_entry_counts(&first.args(words).succeed().stdout);
}

fn verify_round_trip(name: &str, mode: &str, recipe: fn(Build) -> Build) {
    let recipe = recipe(Build::new(SOURCES).bare().arches(&ARCHES));
    let trained = Trained::new(Scratch::new(&format!("profile-use-{name}")), &recipe, mode);
    trained.assert_same_results();
    for arch in ARCHES {
        assert_entry_counts(&trained.device_ir(arch, "-Werror").stdout);
    }
}

#[test]
fn generate() {
    verify_round_trip("generate", "--generate", |it| it.opt(3));
}

#[test]
fn generate_with_waves_under_rdc() {
    verify_round_trip("generate-rdc", "--generate --divergence", Build::rdc);
}

#[test]
fn front_end() {
    verify_round_trip("front-end", "--coverage", |it| it);
}

#[test]
fn front_end_under_rdc() {
    verify_round_trip("front-end-rdc", "--coverage", |it| it.opt(3).rdc());
}

/// One of the three kernels is a template, which LLVM by itself lets go stale in silence.
#[test]
fn a_stale_profile_is_named_with_its_count_of_functions() {
    for mode in ["--generate", "--coverage"] {
        let recipe = Build::new(["use/edited.hip"]).bare();
        let trained = Trained::new(Scratch::new("profile-use-stale"), &recipe, mode);
        assert_eq!(trained.device_ir("gfx1100", "-DEDITS=0").stderr, "");
        for edits in 1..=2 {
            let built = trained.device_ir("gfx1100", &format!("-DEDITS={edits}"));
            let warning = format!(
                "gfx1100.profdata: the profile is stale: it no longer matches {edits} of its 3 functions"
            );
            assert!(built.status.success(), "{built}");
            assert!(built.stderr.contains(&warning), "{built}");
        }
    }
}

/// With HIP's headers, `gridDim` and `blockDim` share a load once they are inlined.
#[test]
fn a_profile_does_not_make_block_sizes_dearer() {
    let scratch = Scratch::new("profile-use-sizes");
    let recipe = Build::new(["use/strides.hip"]).opt(3);
    let plain = recipe.link(&scratch.path("plain")).run().succeed();
    let trained = Trained::new(scratch, &recipe, "--generate");
    let optimised = trained.assert_same_results().run().succeed();
    optimised.assert_prints_as(&plain);
    let [plain, optimised] = [plain, optimised].map(|it| it.stats().kernel("strides").instructions);
    assert!(optimised <= plain, "{optimised} > {plain}");
}

/// The training's line has both sources, by their absolute paths.
#[test]
fn a_profile_fits_another_command_line() {
    for flag in ["-fno-gpu-rdc", "-fgpu-rdc"] {
        let scratch = Scratch::new("profile-use-respelled");
        let recipe = Build::new(["use/respelled.hip", "use/namesake.hip"])
            .bare()
            .flag(flag);
        let training = recipe.clone().through_cc(["--generate"]);
        let run = training.link(&scratch.path("app")).run().with_launcher(&[]);
        let merged = scratch.path("merged");
        let merge = Invocation::new(tools::product("gpupgo")).args(["merge", "-o"]);
        merge.args([&merged, &run.succeed().dir]).succeed();

        // The source is among the words, by a relative path.
        let device_ir = |recipe: Build| {
            let words = "-xhip use/respelled.hip -Werror --offload-device-only -emit-llvm -S -o -";
            let compile = recipe.compiler().args(words.split(' '));
            compile.current_dir(&tools::program("")).succeed().stdout
        };
        let plain = Build::new([""; 0]).bare().flags([flag, "-cuid=own"]);
        let using = ["--use".as_ref(), merged.as_os_str()];
        let module = device_ir(plain.clone().through_cc(using));
        assert_eq!(entry_count(&module, "local_kernel"), Some(70), "{flag}");
        assert_eq!(entry_count(&module, "local_function"), Some(35), "{flag}");

        // The module has its own names back.
        assert!(module.contains("source_filename = \"use/respelled.hip\""));
        let kernel = |module: &str| {
            let (_, rest) = module.split_once("amdgpu_kernel void @").unwrap();
            rest.split('(').next().unwrap().to_owned()
        };
        assert_eq!(kernel(&module), kernel(&device_ir(plain)));
    }
}

#[test]
fn a_profile_inlines_hot_calls_and_all_that_a_plain_build_does() {
    let recipe = Build::new(["use/inlining.hip"]).bare().opt(3);
    let trained = Trained::new(Scratch::new("profile-use-inlining"), &recipe, "--generate");
    trained.assert_same_results();
    let device_ir = |recipe: Build| {
        let words = ["--offload-device-only", "-emit-llvm", "-S", "-o", "-"];
        recipe.compiler().args(words).succeed().stdout
    };
    let calls = |module: &str| {
        let is_call = |line: &&str| line.contains(" call ");
        ["mixedILj100E", "mixedILj300E"].map(|name| {
            module
                .lines()
                .filter(is_call)
                .filter(|it| it.contains(name))
                .count()
        })
    };
    let stock = recipe
        .clone()
        .stock_use(&trained.merged.join("gfx1100.profdata"));
    // From LLVM 23 on, the loop's call is unrolled.
    assert!(matches!(calls(&device_ir(recipe)), [0, (3..)]));
    // Up to 23, stock clang leaves the cold calls.
    let cold_calls = if tools::llvm_major() < 24 { 2 } else { 0 };
    assert_eq!(calls(&device_ir(stock))[0], cold_calls);
    let ours = trained.device_ir("gfx1100", "-Rpass=gpupgo");
    assert_eq!(calls(&ours.stdout), [0, 2]);
    assert!(
        ours.stderr.contains("ran 1280 times, so it is inlined"),
        "{ours}"
    );
    let has_word = |word| ours.stdout.split_whitespace().any(|it| it == word);
    assert!(
        !["cold", "optsize", "minsize"].into_iter().any(has_word),
        "{ours}"
    );
}

#[test]
fn a_loop_that_was_short_in_the_training_is_not_peeled() {
    let recipe = Build::new(["use/short.hip"]).bare().opt(3);
    let trained = Trained::new(Scratch::new("profile-use-short"), &recipe, "--generate");
    let plain = recipe.link(&trained.scratch.path("plain"));
    let builds = [plain, trained.assert_same_results()];
    let [plain, optimised] = builds.map(|it| it.run().arg("5000").succeed());
    optimised.assert_prints_as(&plain);

    let flag = "-Rpass=loop-unroll";
    let stock = recipe.stock_use(&trained.merged.join("gfx1100.profdata"));
    let stock = stock.device_compiler().args([flag, "-o", "/dev/null"]);
    let said = [stock.succeed(), trained.device_ir("gfx1100", flag)];
    assert_eq!(
        said.map(|it| it.stderr.contains("peeled loop")),
        [true, false]
    );
}
