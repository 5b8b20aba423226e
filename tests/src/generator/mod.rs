//! Writes programs of random `__host__ __device__` functions.
//!
//! A seed makes one *subject*: a function, those that it calls, and the shape of its launch. It
//! makes the same subject in any program, so a failure can be narrowed to one seed.

mod expression;
pub mod floats;
mod function;
mod large;
mod loops;
mod random;
pub mod statements;

use std::ops::Range;

use function::{Callee, Function};
pub use large::FIRST_LARGE_SEED;
use random::Random;

/// Whether a profile's record is that of a generated function. The templates of `generated.h`
/// have such a name too, but in the middle of theirs.
pub fn is_function(record: &str) -> bool {
    record.contains("generated_") && record.ends_with("jjjjPj")
}

/// Whether a profile's record holds the explicit steps of a generated function.
pub fn is_steps(record: &str) -> bool {
    record.starts_with("steps_generated_")
}

/// Reads a range of seeds from a command line.
pub fn parse_seeds(text: &str) -> Result<Range<u64>, &'static str> {
    let range = || {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    range().ok_or("not a range such as 0..100")
}

const BLOCKS: [&str; 12] = [
    "1", "7", "32", "33", "64", "65", "100", "128", "8, 8", "5, 9", "3, 5, 7", "4, 4, 4",
];
const GRIDS: [&str; 6] = ["1", "2", "3", "1, 2", "2, 2", "2, 1, 2"];

const LINKAGES: [&str; 6] = [
    "static",
    "inline",
    "",
    "__attribute__((always_inline)) inline",
    "__attribute__((noinline)) static",
    "__attribute__((noinline)) inline",
];

/// A source that builds for a GPU and, as plain C++, for the CPU. Both print the same digests.
pub fn program(seeds: Range<u64>) -> String {
    let mut text = "#include \"generated.h\"\n".to_owned();
    let mut launches = String::new();
    for seed in seeds {
        let mut random = Random::new(seed);
        let is_large = seed >= FIRST_LARGE_SEED;
        let blocks: &[_] = if is_large { &large::BLOCKS } else { &BLOCKS };
        let (grid, block) = (random.pick(&GRIDS), random.pick(blocks));
        let (argument, idle) = (random.below(1000), random.pick(&[0, 0, 1, 5]));
        let entry = if is_large {
            large::write_subject(seed, &mut random, &mut text)
        } else {
            write_subject(seed, &mut random, &mut text)
        };
        launches += &format!(
            "  launch<{entry}, {}>({seed}, dim3({grid}), dim3({block}), {argument}, {idle});\n",
            seed % 2
        );
    }
    format!("{text}\nint main() {{\n{launches}}}\n")
}

/// Appends a subject's functions, and returns the name of the outermost.
fn write_subject(seed: u64, random: &mut Random, text: &mut String) -> String {
    let mut callees: Vec<Callee> = Vec::new();
    for index in 0..random.pick(&[0, 0, 1, 1, 2, 3]) {
        let name = format!("generated_{seed}_{index}");
        let (linkage, size) = (random.pick(&LINKAGES), random.pick(&[1, 2, 3, 5, 8]));
        let (source, cost) = Function::write(random, &callees, size, 100);
        *text += &definition(linkage, &name, &source);
        callees.push(Callee { name, cost });
    }
    let name = format!("generated_{seed}");
    let size = match random.below(20) {
        0 => 60 + random.below(90),
        1..=6 => 2 + random.below(6),
        _ => 8 + random.below(20),
    };
    let linkage = random.pick(&LINKAGES[..5]);
    let (source, _) = Function::write(random, &callees, size, 2000);
    *text += &definition(linkage, &name, &source);
    name
}

fn definition(linkage: &str, name: &str, body: &str) -> String {
    let mut text = "\n".to_owned();
    if body.contains("$steps") {
        // LLVM's names have no terminator, so a string literal will not do.
        let letters: Vec<_> = format!("steps_{name}").chars().collect();
        let letters = format!("{letters:?}").replace('[', "{").replace(']', "}");
        text += &format!("static constexpr char steps_{name}[] = {letters};\n");
    }
    let body = body.replace("$steps", &format!("steps_{name}"));
    text + &format!("{linkage} __host__ __device__ unsigned {name}(PARAMETERS) {{\n{body}}}\n")
}

#[cfg(test)]
mod tests {
    use super::program;

    #[test]
    fn a_seed_makes_the_same_functions_in_any_program() {
        let alone = program(7..8);
        let (_, functions) = alone.split_once('\n').unwrap();
        let (functions, _) = functions.split_once("\nint main").unwrap();
        assert!(program(0..20).contains(functions));
    }

    #[test]
    fn a_few_seeds_use_every_construct() {
        let text = program(0..20);
        let constructs = "for while do break continue return goto switch fallthrough unreachable \
                          ? && || noinline always_inline STEP";
        for construct in constructs.split_whitespace() {
            assert!(text.contains(construct), "no {construct}");
        }
    }
}
