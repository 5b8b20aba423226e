//! Makes the table of IREE in docs/contributing/measurements.md, in the simulator.

use gpupgo_tests::{Scratch, tools};

use crate::release::releases;
use crate::{maths, programs};

#[test]
#[ignore = "it is a measurement"]
fn counting_adds_instructions_and_changes_no_result() {
    let scratch = Scratch::new("iree-overhead");
    let whole = |program: programs::Program| (program.source, program.inputs);
    let rows = || programs::reduction(4, 32768);
    let cases = [
        whole(programs::elementwise(4096)),
        (tools::program("iree/maths.mlir"), maths::inputs().into()),
        whole(rows()),
        (tools::program("iree/softmax.mlir"), rows().inputs),
        whole(programs::matmul()),
        whole(programs::mlp()),
    ];
    for (source, inputs) in cases {
        let name = source.file_name().unwrap().display();
        print!("\n| `{name}` |");
        for release in releases() {
            let [plain, counting] = ["plain", "counting"]
                .map(|build| scratch.path(&format!("{release}-{build}-{name}.vmfb")));
            release.plain(&source, "gfx942", &plain).succeed();
            release.with_plugin(&source, "gfx942", &counting).succeed();
            let [(before, right), (after, result)] = [plain, counting].map(|module| {
                let (outcome, result) = release.compute(&module, "gfx942", &inputs);
                let (mut instructions, mut waves) = (0, 0);
                for (name, kernel) in &outcome.stats().kernels {
                    if name.starts_with("main_dispatch") {
                        instructions += kernel.instructions;
                        waves += kernel.waves;
                    }
                }
                (instructions as f64 / waves as f64, result)
            });
            assert_eq!(result, right, "{name}, IREE {release}");
            print!(
                " {before:.0} | {:.0} | {:.2} |",
                after - before,
                after / before
            );
        }
    }
    println!();
}
