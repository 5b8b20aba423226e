//! The kernels in `bench/kernels`, and the workload of each.
//!
//! Sizes are not multiples of a block where the kernel allows it, so that some waves are partial.

use crate::workload::Argument::{Float, Integer};
use crate::workload::{Argument, Random, Size, Workload};

pub struct Kernel {
    /// Its file, less the extension.
    pub source: &'static str,
    pub name: &'static str,
    pub workload: fn(Size, &mut Random) -> Workload,
}

macro_rules! kernels {
    ($($source:ident: $($name:ident),+;)+) => {
        &[$($(Kernel { source: stringify!($source), name: stringify!($name), workload: $name }),+),+]
    };
}

pub const KERNELS: &[Kernel] = kernels! {
    algebra: saxpy, activation, matmul, sgemm, spmv;
    analytics: reduce, histogram, first_hit, embedding, neighbours;
    physics: stencil, lookup, nbody, integrate;
    procedural: mandelbrot, interpreter;
    heavy: mixing, roulette, solver, discounts;
};

fn saxpy(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1 << 26, 1 << 12) - 37;
    let (x, y) = (random.normals(n), random.normals(n));
    Workload::linear(n, vec![x, y, Float(2.5), Integer(n)])
}

fn activation(_: Size, random: &mut Random) -> Workload {
    let n = 4000;
    Workload {
        burst: 100,
        ..Workload::linear(n, vec![random.normals(n), random.normals(n), Integer(n)])
    }
}

/// A square product in blocks of 16 by 16 threads, each with `own` by `own` results.
fn product(side: u32, depth: u32, own: u32, random: &mut Random) -> Workload {
    let (a, b) = (random.normals(side * depth), random.normals(depth * side));
    let arguments = vec![a, b, Integer(side), Integer(depth)];
    Workload {
        result_words: side * side,
        fixed_block: true,
        ..Workload::planar([side / own; 2], [16, 16], arguments)
    }
}

fn matmul(size: Size, random: &mut Random) -> Workload {
    product(size.pick(1536, 16), 1536, 1, random)
}

fn sgemm(size: Size, random: &mut Random) -> Workload {
    product(size.pick(4096, 128), 256, 8, random)
}

/// A banded matrix whose rows' lengths follow a power law, with a mean near nine.
fn spmv(size: Size, random: &mut Random) -> Workload {
    let rows = size.pick(1 << 21, 1 << 11) - 5;
    let band = rows.min(40_000);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        let length = (5.0 * (random.fraction().powf(-1.0 / 1.5) - 1.0)).min(2000.0);
        let first = row + rows - band / 2;
        columns.extend((0..length as u32).map(|_| (first + random.below(band)) % rows));
        starts.push(columns.len() as u32);
    }
    let arguments = vec![
        Argument::buffer(&starts),
        Argument::buffer(&columns),
        random.normals(columns.len() as u32),
        random.normals(rows),
        Integer(rows),
    ];
    Workload::linear(rows, arguments)
}

/// Blocks of 256 threads that stride over `each` values a thread.
fn strided(blocks: u32, each: u32, random: &mut Random) -> Workload {
    let n = blocks * 256 * each - 37;
    Workload::linear(blocks * 256, vec![random.normals(n), Integer(n)])
}

fn reduce(size: Size, random: &mut Random) -> Workload {
    let blocks = size.pick(4096, 4);
    Workload {
        result_words: blocks,
        fixed_block: true,
        ..strided(blocks, 64, random)
    }
}

fn histogram(size: Size, random: &mut Random) -> Workload {
    Workload {
        result_words: 256,
        accumulates: true,
        ..strided(size.pick(1024, 1), 256, random)
    }
}

/// Boxes that together hold about three points in four.
fn first_hit(size: Size, random: &mut Random) -> Workload {
    let (n, count) = (size.pick(2_000_000, 250), 512);
    let boxes = Vec::from_iter((0..count).map(|_| {
        let [x, y, width, height] = [(); 4].map(|()| random.fraction());
        [x, y, x + width / 9.0, y + height / 9.0]
    }));
    let (points, boxes) = (random.fractions(2 * n), Argument::buffer(&boxes));
    Workload::linear(n, vec![points, boxes, Integer(count), Integer(n)])
}

fn embedding(size: Size, random: &mut Random) -> Workload {
    let (rows, bags) = (size.pick(500_000, 1000), size.pick(50_001, 15));
    let (width, bag_size) = (64, 32);
    let items = Vec::from_iter((0..bags * bag_size).map(|_| random.below(rows)));
    let mut arguments = vec![random.normals(rows * width), Argument::buffer(&items)];
    arguments.extend([rows, width, bag_size, bags * width].map(Integer));
    Workload::linear(bags * width, arguments)
}

fn neighbours(size: Size, random: &mut Random) -> Workload {
    let (n, samples, features) = (size.pick(250_000, 120), 512, 16);
    let arguments = vec![
        random.normals(n * features),
        random.normals(samples * features),
        random.normals(samples),
        Integer(samples),
        Integer(n),
    ];
    Workload {
        fixed_block: true,
        ..Workload::linear(n, arguments)
    }
}

fn stencil(size: Size, random: &mut Random) -> Workload {
    let (width, height) = (size.pick(8190, 510), size.pick(8190, 30));
    let heat = random.normals(width * height);
    let arguments = vec![heat, Integer(width), Integer(height)];
    Workload::planar([width, height], [32, 8], arguments)
}

fn lookup(size: Size, random: &mut Random) -> Workload {
    let (n, nuclides, points) = (size.pick(1_000_000, 500), 64, 11_303);
    let mut energies = Vec::from_iter((0..nuclides * points).map(|_| random.fraction()));
    for grid in energies.chunks_mut(points as usize) {
        grid.sort_unstable_by(f32::total_cmp);
    }
    let energies = Argument::buffer(&energies);
    let sections = random.fractions(nuclides * points);
    Workload::linear(n, vec![energies, sections, Integer(points), Integer(n)])
}

fn nbody(size: Size, random: &mut Random) -> Workload {
    let (n, count) = (size.pick(250_000, 60), 1024);
    let (bodies, attractors) = (random.fractions(4 * n), random.fractions(4 * count));
    Workload {
        result_words: 3 * n,
        ..Workload::linear(n, vec![bodies, attractors, Integer(count), Integer(n)])
    }
}

fn integrate(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1_000_000, 250);
    let (positions, speeds) = (random.normals(n), random.normals(n));
    Workload::linear(n, vec![positions, speeds, Integer(256), Integer(n)])
}

fn mandelbrot(size: Size, _: &mut Random) -> Workload {
    let side = size.pick(4090, 58);
    Workload::planar([side; 2], [16, 16], [side, side, 256].map(Integer).into())
}

fn interpreter(size: Size, random: &mut Random) -> Workload {
    let (n, length) = (size.pick(1_000_000, 500), 128);
    let programs = Vec::from_iter((0..64 * length).map(|_| random.below(34) as u8));
    let (programs, memory) = (Argument::buffer(&programs), random.normals(1 << 16));
    Workload::linear(n, vec![programs, memory, Integer(length), Integer(n)])
}

fn mixing(size: Size, random: &mut Random) -> Workload {
    let (n, values) = (size.pick(1 << 19, 1 << 8), 96);
    Workload {
        result_words: n * values,
        fixed_block: true,
        ..Workload::linear(n, vec![random.fractions(n * values), Integer(n)])
    }
}

fn roulette(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1 << 24, 1 << 10) - 37;
    Workload::linear(n, vec![random.fractions(n), Integer(n)])
}

fn solver(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1_000_000, 250);
    Workload::linear(n, vec![random.fractions(n), Integer(10), Integer(n)])
}

fn discounts(size: Size, random: &mut Random) -> Workload {
    let n = size.pick(1_000_000, 250);
    Workload::linear(n, vec![random.fractions(n), Integer(16), Integer(n)])
}
