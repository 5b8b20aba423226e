//! How many wave instructions one core interprets in a second.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/interpreter/device.rs"]
mod device;

use std::time::Duration;

use device::{Program, with_argument};

const KERNELS: [&str; 7] = [
    "saxpy",
    "stencil",
    "matmul",
    "reduce",
    "histogram",
    "mandelbrot",
    "collatz",
];
const TARGETS: [&str; 4] = ["gfx1100 -O2", "gfx942 -O2", "gfx1100 -O0", "gfx942 -O0"];
const WORK_ITEMS: u32 = 65536;

/// The time for which this thread has run, so that other work on the machine does not count.
fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the answer.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Millions of instructions a second, in the median launch of those that fit in a third of a second; at least three.
fn measure(program: &Program, kernel: &str) -> f64 {
    let mut data =
        with_argument((0..4 * WORK_ITEMS).map(|index| (1.0 + (index % 1000) as f32).to_bits()));
    let (begun, mut rates) = (cpu_time(), Vec::new());
    while rates.len() < 3 || cpu_time() - begun < Duration::from_millis(333) {
        let start = cpu_time();
        let stats = program
            .run(kernel, [WORK_ITEMS, 1, 1], [256, 1, 1], &mut data)
            .expect("the kernel runs");
        rates.push(stats.instructions as f64 / (cpu_time() - start).as_secs_f64() / 1e6);
    }
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

fn main() {
    println!("Millions of wave instructions a second\n");
    println!("| Target | {} | harmonic mean |", KERNELS.join(" | "));
    println!("|---{}|", "|--:".repeat(KERNELS.len() + 1));
    for target in TARGETS {
        let program = Program::build(target, include_str!("kernels.cpp"), "cpp");
        let rates = KERNELS.map(|kernel| measure(&program, kernel));
        let mean = rates.len() as f64 / rates.iter().map(|rate| rate.recip()).sum::<f64>();
        println!(
            "| {target} | {} | {mean:.0} |",
            rates.map(|rate| format!("{rate:.0}")).join(" | ")
        );
    }
}
