//! A count belongs to the code that made it, on the host and on the device.

use std::fs;
use std::os::unix::fs::symlink;

use gpupgo_tests::{Build, Coverage, Mode, Scratch};
use serde_json::json;

use crate::{assert_says, gpupgo, json_of, quietly};

/// `ran` is true in the first program and false in the second. Line 3 needs it on the device, and
/// line 8 on the host.
fn namesakes(linkage: &str) -> String {
    format!(
        "#include \"gpu.h\"\n\
         {linkage} __device__ unsigned helper(bool ran) {{ if (ran)\n\
           return 1;\n\
           return 2; }}\n\
         {linkage} __global__ void KERNEL(unsigned *out, bool ran) {{ *out = helper(ran); }}\n\
         static void launch(bool ran) {{\n\
           if (ran)\n\
             puts(\"ran\");\n\
           LAUNCH(KERNEL, 1, 10, ran);\n\
         }}\n"
    )
}

fn build(scratch: &Scratch, sources: &[&str]) -> Build {
    let sources = sources.iter().map(|name| scratch.path(name));
    Build::new(sources).bare().ours(Mode::Coverage)
}

fn write(scratch: &Scratch, name: &str, text: &str) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    scratch.write(name, text);
}

fn run(scratch: &Scratch, program: &str) {
    gpupgo(scratch, "run --sim gfx1100 --out raw --")
        .arg(scratch.path(program))
        .succeed();
}

fn coverage(scratch: &Scratch) -> Coverage {
    Coverage::from_lcov(&quietly(gpupgo(scratch, "report raw --format lcov")).stdout)
}

#[track_caller]
fn assert_only_the_first_ran(coverage: &Coverage) {
    let counts = |file| [3, 4, 5, 8, 9].map(|line| coverage.line(file, line).unwrap());
    assert_eq!(counts("first/same.hip"), [10, 0, 10, 1, 1]);
    assert_eq!(counts("second/same.hip"), [0, 10, 10, 0, 1]);
}

#[test]
fn two_programs_of_one_text_have_their_own_counts() {
    let scratch = Scratch::new("cli-identity-programs");
    for (name, ran) in [("first", true), ("second", false)] {
        let source = format!("{name}/same.hip");
        write(
            &scratch,
            &source,
            &(namesakes("") + "int main() { launch(RAN); }\n"),
        );
        let build = build(&scratch, &[&source]).flag(format!("-DRAN={ran}"));
        build.link(&scratch.path(&format!("{name}/app")));
        run(&scratch, &format!("{name}/app"));
    }
    let coverage = coverage(&scratch);
    assert_only_the_first_ran(&coverage);
    assert_eq!(coverage.line("second/same.hip", 11), Some(1));
}

#[test]
fn two_files_of_one_program_have_their_own_counts() {
    for (linkage, rdc) in [
        ("static", "-fno-gpu-rdc"),
        ("static", "-fgpu-rdc"),
        ("", "-fno-gpu-rdc"),
    ] {
        let scratch = Scratch::new("cli-identity-files");
        for name in ["first", "second"] {
            let mut text =
                namesakes(linkage) + &format!("void {name}(bool ran) {{ launch(ran); }}\n");
            if linkage.is_empty() {
                text = text.replace("KERNEL", &format!("kernel_{name}"));
            }
            write(&scratch, &format!("{name}/same.hip"), &text);
        }
        let main = "void first(bool), second(bool);\nint main() { first(true); second(false); }\n";
        write(&scratch, "main.hip", main);
        let build = build(&scratch, &["first/same.hip", "second/same.hip", "main.hip"]);
        build.flag(rdc).link(&scratch.path("app"));
        run(&scratch, "app");
        assert_only_the_first_ran(&coverage(&scratch));
    }
}

#[test]
fn a_weak_function_that_was_overridden_never_ran() {
    let scratch = Scratch::new("cli-identity-weak");
    let define = |weak, name| {
        format!("__attribute__(({weak}host, device)) int {name}(int x) {{ return x; }}\n")
    };
    write(&scratch, "both.h", &define("weak, ", "both"));
    write(
        &scratch,
        "weak.hip",
        &(define("weak, ", "chosen") + "#include \"both.h\"\n"),
    );
    write(
        &scratch,
        "strong.hip",
        &(define("", "chosen") + "#include \"both.h\"\n"),
    );
    let main = "#include \"gpu.h\"\n\
        __host__ __device__ int chosen(int), both(int);\n\
        __global__ void kernel(unsigned *out) { *out = chosen(1) + both(1); }\n\
        int main() { LAUNCH(kernel, 1, 10); return chosen(0) + both(0); }\n";
    write(&scratch, "main.hip", main);
    let build = build(&scratch, &["weak.hip", "strong.hip", "main.hip"]);
    build.rdc().link(&scratch.path("app"));
    run(&scratch, "app");
    let coverage = coverage(&scratch);
    let counts = ["weak.hip", "strong.hip", "both.h"].map(|file| coverage.line(file, 1));
    assert_eq!(counts, [Some(0), Some(10 + 1), Some(10 + 1)]);
}

#[test]
fn every_arm_of_a_conditional_has_its_own_count() {
    let scratch = Scratch::new("cli-identity-defines");
    let text = "#include \"gpu.h\"\n\
        #ifdef FAST\n\
        inline __host__ __device__ int whole(int x) { return x; }\n\
        #else\n\
        inline __host__ __device__ int whole(int x) { return x; }\n\
        #endif\n\
        inline __host__ __device__ int part(int x) {\n\
        #ifdef FAST\n\
          return x + 1;\n\
        #else\n\
          return x + 2;\n\
        #endif\n\
        }\n\
        __global__ void kernel(unsigned *out) { *out = whole(1) + part(1); }\n\
        int main() { LAUNCH(kernel, 1, LANES); whole(1); part(1); }\n";
    write(&scratch, "arms.hip", text);
    let build = build(&scratch, &["arms.hip"]);
    (build.clone().flag("-DLANES=10")).link(&scratch.path("slow"));
    (build.flags(["-DLANES=20", "-DFAST"])).link(&scratch.path("fast"));
    let arms =
        |coverage: Coverage| [3, 5, 9, 11, 14].map(|line| coverage.line("arms.hip", line).unwrap());

    run(&scratch, "slow");
    let both = gpupgo(
        &scratch,
        "report raw --object fast --object slow --format lcov",
    );
    assert_eq!(
        arms(Coverage::from_lcov(&quietly(both).stdout)),
        [0, 11, 0, 11, 10]
    );
    run(&scratch, "fast");
    assert_eq!(arms(coverage(&scratch)), [21, 11, 21, 11, 30]);
}

const NEIGHBOURS: &str = "#include \"gpu.h\"\n\
    #define STEP 1\n\
    __host__ __device__ int edited(int x) { return x + 1; }\n\
    __host__ __device__ int by_macro(int x) { return x + STEP; }\n\
    __host__ __device__ int neighbour(int x) {\n\
      if (x < 4)\n\
        return 1;\n\
      return 2;\n\
    }\n\
    __global__ void kernel(unsigned *out) { *out = edited(1) + by_macro(1) + neighbour(thread_index()); }\n\
    int main() { LAUNCH(kernel, 1, 10); edited(1); by_macro(1); neighbour(1); }\n";

#[test]
fn an_edited_function_starts_at_0_and_its_neighbours_keep_their_counts_as_they_move() {
    let scratch = Scratch::new("cli-identity-edited");
    // The plugin has to find the source that such a mapping no longer names.
    let hidden = format!("-ffile-prefix-map={}=/elsewhere", scratch.dir().display());
    let moved = format!("/elsewhere,{}", scratch.dir().display());
    let link = || {
        let build = build(&scratch, &["edited.hip"]).plain().flag(&hidden);
        build
            .through_cc(["--divergence"])
            .link(&scratch.path("app"));
    };
    write(&scratch, "edited.hip", NEIGHBOURS);
    link();
    run(&scratch, "app");
    let edited = NEIGHBOURS
        .replace("x + 1", "x - 1")
        .replace("STEP 1", "STEP 2");
    write(
        &scratch,
        "edited.hip",
        &format!("// two\n// more lines\n{edited}"),
    );
    link();

    let report = |format| gpupgo(&scratch, "report raw --path-equivalence").args([&*moved, format]);
    let output = report("--format=lcov").succeed();
    assert_says(
        &output,
        &["another build", "2 functions: by_macro(int), edited(int)"],
    );
    let coverage = Coverage::from_lcov(&output.stdout);
    let counts = [5, 6, 8, 9, 12, 13].map(|line| coverage.line("edited.hip", line).unwrap());
    assert_eq!(counts, [0, 0, 11, 5, 10, 1]);
    let branch = &json_of(report("--format=json").succeed())["divergence"][0];
    assert_eq!(json!([branch["line"], branch["lanes"]]), json!([8, 10]));
}

#[test]
fn a_function_that_was_edited_and_not_built_again_is_unknown() {
    let scratch = Scratch::new("cli-identity-not-rebuilt");
    write(&scratch, "edited.hip", NEIGHBOURS);
    build(&scratch, &["edited.hip"]).link(&scratch.path("app"));
    run(&scratch, "app");
    write(&scratch, "edited.hip", &NEIGHBOURS.replace('\n', "\r\n"));
    assert_eq!(coverage(&scratch).line("edited.hip", 3), Some(11));

    let (kept, _) = NEIGHBOURS.split_once("int main").unwrap();
    write(&scratch, "edited.hip", &kept.replace("x + 1", "x - 1"));
    let output = gpupgo(&scratch, "report raw --format lcov").succeed();
    assert_says(
        &output,
        &[
            "2 functions are unknown",
            "changed after the build",
            "edited(int)",
            "main",
        ],
    );
    let coverage = Coverage::from_lcov(&output.stdout);
    let counts = [3, 4, 11].map(|line| coverage.line("edited.hip", line));
    assert_eq!(counts, [Some(0), Some(11), None]);
}

#[test]
fn a_file_that_has_two_paths_is_one_file() {
    let scratch = Scratch::new("cli-identity-link");
    let header = "inline __host__ __device__ int sign(int x) {\n  if (x < 0)\n    return -1;\n  return 1;\n}\n";
    write(&scratch, "source/sign.h", header);
    symlink("source", scratch.path("include")).unwrap();
    for (name, value) in [("include", -1), ("source", 1)] {
        let text = format!(
            "#include \"gpu.h\"\n#include \"{name}/sign.h\"\n\
             __global__ void kernel(unsigned *out) {{ *out = sign({value}); }}\n\
             int main() {{ LAUNCH(kernel, 1, 10); }}\n"
        );
        write(&scratch, &format!("{name}.hip"), &text);
        let build = build(&scratch, &[&format!("{name}.hip")]).plain();
        build
            .through_cc(["--divergence"])
            .link(&scratch.path("app"));
        fs::rename(scratch.path("app"), scratch.path(&format!("{name}.app"))).unwrap();
        run(&scratch, &format!("{name}.app"));
    }
    let coverage = coverage(&scratch);
    assert_eq!(
        [2, 3].map(|line| coverage.line("source/sign.h", line)),
        [Some(20), Some(10)]
    );
    assert_eq!(coverage.line("include/sign.h", 2), None);
    let branches = &json_of(quietly(gpupgo(&scratch, "report raw --format json")))["divergence"];
    let expected = json!([[scratch.path("source/sign.h"), 20]]);
    let branches = branches.as_array().unwrap().iter();
    assert_eq!(
        json!(Vec::from_iter(
            branches.map(|it| [&it["file"], &it["lanes"]])
        )),
        expected
    );
}

#[test]
fn divergence_has_the_places_of_coverage() {
    let scratch = Scratch::new("cli-identity-places");
    let text = "#include \"gpu.h\"\n\
        #line 100 \"grammar.y\"\n\
        __global__ void kernel(unsigned *out) {\n\
          if (thread_index() < 3)\n\
            *out = 1;\n\
        #line 1\n\
          if (thread_index()\n\
              < 5)\n\
            *out = 2;\n\
        }\n\
        int main() { LAUNCH(kernel, 1, 10); }\n";
    write(&scratch, "places.hip", text);
    let map = format!(
        "-fdebug-prefix-map={}=/usr/src/debug",
        scratch.dir().display()
    );
    let build = build(&scratch, &["places.hip"]).plain().flag(map);
    build
        .through_cc(["--divergence"])
        .link(&scratch.path("app"));
    run(&scratch, "app");
    let report = json_of(quietly(gpupgo(&scratch, "report raw --format json")));
    let branches = report["divergence"].as_array().unwrap().iter();
    let places = Vec::from_iter(branches.map(|it| [&it["file"], &it["line"]]));
    let file = scratch.path("places.hip");
    assert_eq!(json!(places), json!([[file, 4], [file, 7]]));
}
