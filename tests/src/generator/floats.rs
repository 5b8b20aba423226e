//! Writes small kernels of floating-point products, sums and branches.
//!
//! By default the back end fuses a product with a sum only within a block, so their results show
//! whether counting has changed the blocks.

use super::random::Random;

const VARIABLES: [&str; 4] = ["x", "y", "z", "w"];
const DEEPEST: u32 = 2;

/// It prints a line for each kernel, with a digest of its results.
pub fn program(kernels: u64) -> String {
    let (mut text, mut launches) = ("#include \"gpu.h\"\n".to_owned(), String::new());
    for seed in 0..kernels {
        let body = statements(&mut Random::new(seed), 0);
        text += &format!(
            "__global__ void floats_{seed}(unsigned *out, float a, int n) {{
  float x = 1 + threadIdx.x / 7.f, y = x * -1.2345f, z = 9 - x / 3, w = 3 / x;
  asm volatile(\"\" : \"+v\"(x), \"+v\"(y), \"+v\"(z), \"+v\"(w));
  {body}
  out[threadIdx.x] = __builtin_bit_cast(unsigned, x + y + z + w);
}}\n"
        );
        launches += &format!("  LAUNCH(floats_{seed}, 1, 64, 1.2345f, 40);\n");
    }
    format!("{text}\nint main() {{\n{launches}}}\n")
}

fn statements(random: &mut Random, depth: u32) -> String {
    let count = 1 + random.below(3) + 2 * u32::from(depth == 0);
    (0..count).map(|_| statement(random, depth)).collect()
}

fn statement(random: &mut Random, depth: u32) -> String {
    let [to, left, right] = [(); 3].map(|()| random.pick(&VARIABLES));
    let inner = |random: &mut Random| format!("{{ {}}} ", statements(random, depth + 1));
    match random.below(if depth < DEEPEST { 10 } else { 6 }) {
        0 | 1 => format!("{to} = {left} * {}; ", random.pick(&[right, "a"])),
        2 | 3 => format!("{to} = {left} + {right}; "),
        4 => format!("{to} = {left} * a - {right}; "),
        5 => format!("{to} = {} ? {left} : {right} * a; ", condition(random)),
        6 | 7 => format!("if ({}) {}", condition(random), inner(random)),
        8 => format!(
            "if ({}) {}else {}",
            condition(random),
            inner(random),
            inner(random)
        ),
        _ => format!(
            "for (int i = 0; i < {}; i++) {}",
            random.pick(&["2", "n / 16"]),
            inner(random)
        ),
    }
}

fn condition(random: &mut Random) -> String {
    let test = |random: &mut Random| match random.below(3) {
        0 => random.pick(&["n > 1", "n > 50"]).to_owned(),
        1 => "(int)threadIdx.x < n".to_owned(),
        _ => format!("{} > {}", random.pick(&VARIABLES), random.below(5)),
    };
    match random.below(6) {
        0 => format!("{} && {}", test(random), test(random)),
        1 => format!("{} || {}", test(random), test(random)),
        _ => test(random),
    }
}
