//! Which lane holds each element of a matrix, and where among that lane's registers.

use crate::decode::Target;
use crate::model::MatrixLayout;
use crate::wave::WaveSize;

/// An instruction multiplies `blocks` pairs of matrices. Each result is square.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: usize,
    pub side: usize,
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub struct Spot {
    pub lane: usize,
    /// In elements, from the lowest bits of the operand's first register.
    pub index: usize,
}

/// Where an input's elements lie, by block, by row of A or column of B, and along the depth.
///
/// The dealt layout gives a row out in runs of `run_bits`, to each half of 32 lanes in turn.
pub fn input(target: Target, shape: Shape, bits: usize, run_bits: usize) -> Vec<Spot> {
    let Shape {
        blocks,
        side,
        depth,
    } = shape;
    every(blocks, side, depth, |block, row, k| {
        match target.model.matrix_layout {
            MatrixLayout::Mfma => {
                // A lane holds 128 bits in a row at most, except of 6-bit elements.
                let held = blocks * side * depth / 64;
                let run = if bits == 6 {
                    held
                } else {
                    held.min(128 / bits)
                };
                let groups = depth / held;
                Spot {
                    lane: (k / run % groups * blocks + block) * side + row,
                    index: k / run / groups * run + k % run,
                }
            }
            // Each further 16 lanes hold a copy.
            MatrixLayout::Copied => Spot {
                lane: row,
                index: k,
            },
            MatrixLayout::Dealt => dealt(
                target,
                row,
                k,
                depth,
                (run_bits / bits).min(depth / 2),
                bits,
            ),
        }
    })
}

/// Where the elements of C and D lie, by block, row and column.
///
/// In the copied layout each takes a whole register, and `high` says which half holds one of 16 bits.
pub fn output(target: Target, shape: Shape, bits: usize, high: bool) -> Vec<Spot> {
    let Shape { blocks, side, .. } = shape;
    let rows_at_once = target.wave_size.lanes() / side;
    every(blocks, side, side, |block, row, column| {
        match target.model.matrix_layout {
            MatrixLayout::Mfma if bits == 64 => Spot {
                lane: row % 4 * 16 + block * side + column,
                index: row / 4,
            },
            MatrixLayout::Mfma => {
                let four_rows = (block * side + row) / 4;
                Spot {
                    lane: four_rows % rows_at_once * side + column,
                    index: four_rows / rows_at_once * 4 + row % 4,
                }
            }
            MatrixLayout::Copied => Spot {
                lane: row % rows_at_once * side + column,
                index: row / rows_at_once * (32 / bits) + usize::from(high),
            },
            MatrixLayout::Dealt => dealt(target, column, row, side, side / 2, bits),
        }
    })
}

/// In wave64, the upper 32 lanes take the upper half of what each lane would hold in wave32,
/// unless that is one register.
fn dealt(
    target: Target,
    line: usize,
    position: usize,
    length: usize,
    run: usize,
    bits: usize,
) -> Spot {
    let (turn, held) = (position / run, length / 2);
    let (lane, index) = (turn % 2 * 16 + line, turn / 2 * run + position % run);
    if target.wave_size == WaveSize::Wave64 && held * bits > 32 {
        Spot {
            lane: lane + index / (held / 2) * 32,
            index: index % (held / 2),
        }
    } else {
        Spot { lane, index }
    }
}

fn every(
    blocks: usize,
    rows: usize,
    columns: usize,
    spot: impl Fn(usize, usize, usize) -> Spot,
) -> Vec<Spot> {
    let all = 0..blocks * rows * columns;
    all.map(|n| spot(n / columns / rows, n / columns % rows, n % columns))
        .collect()
}

/// The lane from which `blgp` has a lane take its part of B.
pub fn regrouped(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => lane | 32,
        3 => (lane + 16) % 64,
        _ => (pattern - 4) * 16 + lane % 16,
    }
}
