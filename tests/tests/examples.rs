//! The examples, through the scripts behind `make demo` and `make demo-use`.

use gpupgo_tests::{Invocation, Output, tools};

fn script(name: &str, arch: &str) -> Invocation {
    Invocation::new(tools::root().join("examples").join(name))
        .env("SIM", arch)
        .env("LLVM_BIN", tools::setting("LLVM_BIN"))
        .env("ROCM_PATH", tools::rocm())
}

fn demo(example: &str, arch: &str) -> Output {
    let output = script("demo.sh", arch).env("EXAMPLE", example).succeed();
    assert_eq!(output.stderr, "", "{output}");
    assert!(
        output
            .stdout
            .starts_with(&format!("Using the simulator ({arch})")),
        "{output}"
    );
    output
}

/// Checks the count of the first line that starts with each piece of source.
fn assert_counts(output: &Output, expected: &[(&str, u64)]) {
    for &(source, count) in expected {
        let found = output.stdout.lines().find_map(|row| {
            let (_, rest) = row.split_once('|')?;
            let (count, text) = rest.split_once('|')?;
            text.trim()
                .starts_with(source)
                .then(|| count.trim().parse().ok())?
        });
        assert_eq!(found, Some(count), "{source}\n{output}");
    }
}

#[test]
fn saxpy() {
    let expected = [("if (i >= n)", 1024), ("return;", 24), ("y[i] =", 1000)];
    assert_counts(&demo("saxpy", "gfx1100"), &expected);
}

#[test]
fn reduction() {
    let (blocks, threads, levels) = (8, 256, 8);
    let expected = [
        ("own += values[i]", 10_000),
        ("if (threadIdx.x < half)", blocks * threads * levels),
        ("partial[threadIdx.x] +=", blocks * (threads - 1)),
        ("atomicAdd", blocks),
    ];
    assert_counts(&demo("reduction", "gfx942"), &expected);
}

#[test]
fn mandelbrot() {
    let (width, height, limit) = (100, 60, 200);
    let escape_time = |pixel: u64| {
        let re = (pixel % width) as f32 / 32.0 - 2.25;
        let im = (pixel / width) as f32 / 32.0 - 1.0;
        let next = |&(x, y): &(f32, f32)| Some((x * x - y * y + re, 2.0 * x * y + im));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next).take(limit);
        orbit.take_while(|(x, y)| x * x + y * y <= 4.0).count() as u64
    };
    let times: Vec<_> = (0..width * height).map(escape_time).collect();
    let inside = times.iter().filter(|&&time| time == limit as u64).count() as u64;
    let expected = [
        ("y = 2 * x * y + im", times.iter().sum()),
        ("return step", width * height - inside),
        ("return limit", inside),
        ("return;", 112 * 64 - width * height),
        ("shade = limit - shade", 0),
    ];
    assert_counts(&demo("mandelbrot", "gfx942"), &expected);
}

#[test]
fn the_loop_gives_a_right_program_that_executes_less() {
    let output = script("demo-use.sh", "gfx942").succeed();
    assert_eq!(output.stdout.matches("256 of 256").count(), 3, "{output}");
    assert!(output.stderr.contains("so it is tested first"), "{output}");
    assert!(!output.stderr.contains("warning"), "{output}");
    let instructions = |build: &str| -> Option<u64> {
        let (_, rest) = output.stdout.split_once(&format!("\n{build}: "))?;
        rest.split(' ').next()?.parse().ok()
    };
    let [plain, optimised] = ["plain", "optimised"].map(|it| instructions(it).expect(it));
    assert!(optimised < plain, "{output}");
}
