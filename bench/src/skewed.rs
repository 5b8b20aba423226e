//! The kernels in `bench/use-kernels`, and the workload of each. Only `use` builds them.

use crate::kernels::Kernel;
use crate::workload::Argument::Integer;
use crate::workload::{Argument, Random, Size, Workload};

macro_rules! kernels {
    ($($source:literal: $($name:ident),+;)+) => {
        &[$($(Kernel { source: $source, name: stringify!($name), workload: $name }),+),+]
    };
}

pub const KERNELS: &[Kernel] = kernels! {
    "skewed": bytecode, outliers, terrain, short_rows, long_rows, materials;
    "renderer": renderer;
};

/// Bytes below `kinds`, of which so many in a hundred are made `usual`.
fn mostly(usual: u8, percent: u32, kinds: u32, count: u32, random: &mut Random) -> Argument {
    let draw = |_| match random.below(100) {
        chance if chance < percent => usual,
        _ => random.below(kinds) as u8,
    };
    Argument::Buffer((0..count).map(draw).collect())
}

fn bytecode(size: Size, random: &mut Random) -> Workload {
    let (n, length) = (size.pick(1_000_000, 500), 256);
    let (programs, constants) = (mostly(11, 70, 16, 64 * length, random), random.normals(256));
    Workload::linear(n, vec![programs, constants, Integer(length), Integer(n)])
}

fn outliers(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(500_000, 250);
    Workload {
        fixed_block: true,
        ..Workload::linear(n, vec![random.normals(1 << 16), Integer(64), Integer(n)])
    }
}

fn terrain(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(500_000, 250);
    Workload::linear(n, vec![random.normals(2 * n), Integer(16), Integer(n)])
}

fn rows(cells: u32, shortest: u32, spread: u32, size: Size, random: &mut Random) -> Workload {
    let (n, mut starts) = (size.pick(500_000, 250), vec![0]);
    for cell in 0..cells as usize {
        starts.push(starts[cell] + shortest + random.below(spread));
    }
    let weights = random.fractions(starts[cells as usize]);
    let arguments = vec![
        Argument::buffer(&starts),
        weights,
        Integer(cells),
        Integer(n),
    ];
    Workload::linear(n, arguments)
}

fn short_rows(size: Size, random: &mut Random) -> Workload {
    rows(512, 1, 3, size, random)
}

fn long_rows(size: Size, random: &mut Random) -> Workload {
    rows(4, 200, 200, size, random)
}

fn materials(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(2_000_000, 500);
    let surfaces = mostly(5, 90, 7, 1 << 16, random);
    Workload::linear(n, vec![surfaces, Integer(32), Integer(n)])
}

fn renderer(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1_000_000, 250);
    let (centres, kinds) = (random.normals(24), mostly(0, 98, 4, 1 << 12, random));
    Workload::linear(n, vec![centres, kinds, Integer(16), Integer(n)])
}
