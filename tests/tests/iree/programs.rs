//! The test programs, with inputs of small integers, for which any order of additions is exact.

use std::path::PathBuf;

use gpupgo_tests::tools;

use crate::work::Work;

pub struct Input {
    pub ty: String,
    pub bytes: Vec<u8>,
}

pub struct Program {
    pub source: PathBuf,
    pub inputs: Vec<Input>,
    pub result: Vec<i32>,
    /// What each dispatch has to do, however IREE divides it among lanes.
    pub work: Vec<Work>,
}

/// Integers from -2 to 2.
fn values(count: u64, seed: u64) -> Vec<i32> {
    let mixed = |index: u64| {
        (index + seed)
            .wrapping_pow(3)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> 40
    };
    (0..count)
        .map(|index| (mixed(index) % 5) as i32 - 2)
        .collect()
}

fn floats(shape: String, values: &[i32]) -> Input {
    let bytes = values
        .iter()
        .flat_map(|&value| (value as f32).to_le_bytes())
        .collect();
    Input {
        ty: shape + "xf32",
        bytes,
    }
}

fn halves(shape: &str, values: &[i32]) -> Input {
    const BITS: [u16; 5] = [0xc000, 0xbc00, 0, 0x3c00, 0x4000];
    let bytes = values
        .iter()
        .flat_map(|value| BITS[(value + 2) as usize].to_le_bytes())
        .collect();
    Input {
        ty: format!("{shape}xf16"),
        bytes,
    }
}

fn product(a: &[i32], b: &[i32], depth: usize) -> Vec<i32> {
    let columns = b.len() / depth;
    let element = |row: &[i32], column| (0..depth).map(|k| row[k] * b[k * columns + column]).sum();
    a.chunks(depth)
        .flat_map(|row| (0..columns).map(move |column| element(row, column)))
        .collect()
}

fn matrix_work(rows: u64, depth: u64, columns: u64) -> Work {
    Work {
        stores: rows * columns,
        matrix_products: rows * depth * columns,
    }
}

pub fn elementwise(length: u64) -> Program {
    let (a, b) = (values(length, 1), values(length, 7000));
    Program {
        source: tools::program("iree/elementwise.mlir"),
        inputs: vec![
            floats(length.to_string(), &a),
            floats(length.to_string(), &b),
        ],
        result: a.iter().zip(&b).map(|(a, b)| a * b + a).collect(),
        work: vec![Work {
            stores: length,
            matrix_products: 0,
        }],
    }
}

pub fn reduction(rows: u64, columns: u64) -> Program {
    let a = values(rows * columns, 1);
    Program {
        source: tools::program("iree/reduction.mlir"),
        inputs: vec![floats(format!("{rows}x{columns}"), &a)],
        result: a
            .chunks(columns as usize)
            .map(|row| row.iter().sum())
            .collect(),
        work: vec![Work {
            stores: rows,
            matrix_products: 0,
        }],
    }
}

pub fn matmul() -> Program {
    let (a, b) = (values(64 * 512, 1), values(512 * 32, 70_000));
    Program {
        source: tools::program("iree/matmul.mlir"),
        inputs: vec![halves("64x512", &a), halves("512x32", &b)],
        result: product(&a, &b, 512),
        work: vec![matrix_work(64, 512, 32)],
    }
}

/// The example. No hidden value is above 1024, so an f16 holds each.
pub fn mlp() -> Program {
    let (x, w1, w2) = (
        values(32 * 256, 1),
        values(256 * 64, 10_000),
        values(64 * 16, 30_000),
    );
    let hidden = Vec::from_iter(product(&x, &w1, 256).into_iter().map(|sum| sum.max(0)));
    Program {
        source: tools::root().join("examples/mlp.mlir"),
        inputs: vec![
            halves("32x256", &x),
            halves("256x64", &w1),
            halves("64x16", &w2),
        ],
        result: product(&hidden, &w2, 64),
        work: vec![matrix_work(32, 256, 64), matrix_work(32, 64, 16)],
    }
}
