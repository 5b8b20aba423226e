//! Matrix instructions, against a product on the CPU.
//!
//! Each case says which element a lane holds at each place, as the manuals' figures do. The
//! simulator works the other way round. The end-to-end tests check it against IREE's layouts too.

use crate::device::Program;

/// Operands start at these registers.
const A: usize = 4;
const B: usize = 12;
const C: usize = 20;
const D: usize = 52;
const REGISTERS: usize = 84;

/// Runs one instruction on registers that are given, and returned, as 64 lanes of each in turn.
fn execute(processor: &str, lanes: u32, instruction: &str, registers: &mut [u32]) {
    let (flags, particular) = match (processor.starts_with("gfx9"), lanes) {
        (true, _) => ("", ".amdhsa_accum_offset 84"),
        (false, 32) => ("", ".amdhsa_wavefront_size32 1"),
        (false, _) => (" -mwavefrontsize64", ".amdhsa_wavefront_size32 0"),
    };
    let each = |access: fn(usize) -> String| -> String {
        (A..REGISTERS)
            .map(|n| format!("v_or_b32 v1, {}, v0\n{}\n", n * 256, access(n)))
            .collect()
    };
    let source = format!(
        ".text\n.p2align 8\n.globl k\n.protected k\nk:\nv_lshlrev_b32 v0, 2, v0
        {}{instruction}\n{}s_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr {REGISTERS}
        .amdhsa_next_free_sgpr 8
        {particular}
        .end_amdhsa_kernel",
        each(|n| format!("global_load_dword v{n}, v1, s[0:1]")),
        each(|n| format!("global_store_dword v1, v{n}, s[0:1]")),
    );
    let program = Program::build(&format!("{processor}{flags}"), &source, "s");
    (program.run("k", [lanes, 1, 1], [lanes, 1, 1], registers))
        .unwrap_or_else(|fault| panic!("{fault}"));
}

/// A type's width, and its bits for a small integer.
#[derive(Clone, Copy)]
struct Format(usize, fn(i32) -> u64);

/// An integer of at most `mantissa + 1` bits, in a floating-point format.
fn float(value: i32, exponent: u32, mantissa: u32, bias: u32) -> u64 {
    let Some(power) = value.unsigned_abs().checked_ilog2() else {
        return 0;
    };
    let fraction = (u64::from(value.unsigned_abs()) << mantissa >> power) - (1 << mantissa);
    (u64::from(value < 0) << exponent | u64::from(power + bias)) << mantissa | fraction
}

const F64: Format = Format(64, |value| f64::from(value).to_bits());
const F32: Format = Format(32, |value| (value as f32).to_bits().into());
const F16: Format = Format(16, |value| float(value, 5, 10, 15));
const BF16: Format = Format(16, |value| float(value, 8, 7, 127));
const FP8_FNUZ: Format = Format(8, |value| float(value, 4, 3, 8));
const BF8_FNUZ: Format = Format(8, |value| float(value, 5, 2, 16));
const FP8: Format = Format(8, |value| float(value, 4, 3, 7));
const FP6: Format = Format(6, |value| float(value, 2, 3, 1));
const FP4: Format = Format(4, |value| float(value, 2, 1, 1));
const I32: Format = Format(32, |value| (value as u32).into());
const I8: Format = Format(8, |value| (value as u8).into());
const I4: Format = Format(4, |value| (value & 15) as u64);

/// From a lane and a place among its registers to a block, a row and a column. B is transposed.
type Holds = fn(usize, usize) -> [usize; 3];

#[derive(Clone, Copy)]
struct Part {
    format: Format,
    /// Elements in each lane.
    count: usize,
    holds: Holds,
}

fn part(format: Format, count: usize, holds: Holds) -> Part {
    Part {
        format,
        count,
        holds,
    }
}

impl Part {
    fn operand(&self, first: usize) -> String {
        format!(
            "v[{first}:{}]",
            first + (self.count * self.format.0).div_ceil(32) - 1
        )
    }

    fn fill(&self, lanes: u32, rows: &mut [u32], value: impl Fn([usize; 3]) -> i32) {
        let Format(bits, encode) = self.format;
        for lane in 0..lanes as usize {
            for place in 0..self.count {
                let raw = encode(value((self.holds)(lane, place)));
                for bit in (0..bits).filter(|bit| raw >> bit & 1 == 1) {
                    let bit = place * bits + bit;
                    rows[bit / 32 * 64 + lane] |= 1 << (bit % 32);
                }
            }
        }
    }
}

/// Integers from -3 to 3, which every format holds, in no pattern that a wrong layout would keep.
fn element(seed: usize, [block, row, column]: [usize; 3]) -> i32 {
    let key = ((seed * 64 + block) * 64 + row) * 64 + column;
    ((key as u64 + 1)
        .wrapping_pow(3)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        >> 40) as i32
        % 7
        - 3
}

struct Case {
    processor: &'static str,
    lanes: u32,
    name: &'static str,
    depth: usize,
    parts: [Part; 3],
}

impl Case {
    fn product(&self, [block, row, column]: [usize; 3], block_of_a: usize) -> i32 {
        (0..self.depth)
            .map(|k| element(A, [block_of_a, row, k]) * element(B, [block, column, k]))
            .sum()
    }

    /// The `tail` of the instruction is its C and its modifiers.
    #[track_caller]
    fn check_with(&self, tail: &str, expected: impl Fn([usize; 3]) -> i32) {
        let [a, b, c] = self.parts;
        let mut registers = vec![0; REGISTERS * 64];
        for (part, first) in [(a, A), (b, B), (c, C)] {
            part.fill(self.lanes, &mut registers[first * 64..], |at| {
                element(first, at)
            });
        }
        let mut right = registers.clone();
        c.fill(self.lanes, &mut right[D * 64..], expected);
        let tail = tail.replace('C', &c.operand(C));
        let text = format!(
            "{} {}, {}, {}, {tail}",
            self.name,
            c.operand(D),
            a.operand(A),
            b.operand(B)
        );
        execute(self.processor, self.lanes, &text, &mut registers);
        assert!(registers == right, "{}: {text}", self.processor);
    }

    #[track_caller]
    fn check(&self, modifiers: &str) {
        self.check_with(&format!("C {modifiers}"), |at| {
            self.product(at, at[0]) + element(C, at)
        });
    }
}

fn cdna(processor: &'static str, name: &'static str, depth: usize, parts: [Part; 3]) -> Case {
    Case {
        processor,
        lanes: 64,
        name,
        depth,
        parts,
    }
}

const ROWS_16: Holds = |lane, place| [0, lane / 16 * 4 + place, lane % 16];
const ROWS_32: Holds = |lane, place| {
    [
        place / 16,
        place % 16 / 4 * 8 + lane / 32 * 4 + place % 4,
        lane % 32,
    ]
};

#[test]
fn mfma() {
    let fours = |format| {
        part(format, 4, |lane, place| {
            [0, lane % 16, lane / 16 * 4 + place]
        })
    };
    let sums = part(F32, 4, ROWS_16);
    cdna(
        "gfx942",
        "v_mfma_f32_16x16x16_f16",
        16,
        [fours(F16), fours(F16), sums],
    )
    .check("");
    cdna(
        "gfx90a",
        "v_mfma_f32_16x16x16bf16_1k",
        16,
        [fours(BF16), fours(BF16), sums],
    )
    .check("");
    cdna(
        "gfx90a",
        "v_mfma_i32_16x16x16i8",
        16,
        [fours(I8), fours(I8), part(I32, 4, ROWS_16)],
    )
    .check("");

    let eights = |format| {
        part(format, 8, |lane, place| {
            [0, lane % 32, lane / 32 * 8 + place]
        })
    };
    let parts = [eights(FP8_FNUZ), eights(BF8_FNUZ), part(F32, 16, ROWS_32)];
    cdna("gfx942", "v_mfma_f32_32x32x16_fp8_bf8", 16, parts).check("");

    let ones = |format| part(format, 1, |lane, _| [0, lane % 16, lane / 16]);
    let single = cdna(
        "gfx942",
        "v_mfma_f32_16x16x4_f32",
        4,
        [ones(F32), ones(F32), sums],
    );
    single.check_with("2.0", |at| single.product(at, 0) + 2);
    let sums = part(F64, 4, |lane, place| [0, place * 4 + lane / 16, lane % 16]);
    let double = cdna(
        "gfx942",
        "v_mfma_f64_16x16x4_f64",
        4,
        [ones(F64), ones(F64), sums],
    );
    double.check_with("C neg:[0,0,1]", |at| double.product(at, 0) - element(C, at));
}

#[test]
fn mfma_of_gfx950() {
    let sums = part(F32, 4, ROWS_16);
    let eights = |format| {
        part(format, 8, |lane, place| {
            [0, lane % 16, lane / 16 * 8 + place]
        })
    };
    cdna(
        "gfx950",
        "v_mfma_f32_16x16x32_bf16",
        32,
        [eights(BF16), eights(BF16), sums],
    )
    .check("");
    cdna(
        "gfx950",
        "v_mfma_f32_16x16x32_fp8_fp8",
        32,
        [eights(FP8), eights(FP8), sums],
    )
    .check("");

    // A lane holds 8-bit elements in two runs, and narrower ones in one.
    let bytes = part(FP8, 32, |lane, place| {
        [0, lane % 16, place / 16 * 64 + lane / 16 * 16 + place % 16]
    });
    let narrow = |format| {
        part(format, 32, |lane, place| {
            [0, lane % 16, lane / 16 * 32 + place]
        })
    };
    cdna(
        "gfx950",
        "v_mfma_f32_16x16x128_f8f6f4",
        128,
        [bytes, narrow(FP6), sums],
    )
    .check("blgp:2");

    // A's scale is 2 to the power of the block's number, and B's is 2, from its register's third byte.
    let name = "v_lshrrev_b32 v2, 6, v0\nv_add_u32 v2, 127, v2\nv_mov_b32 v3, 0x800000\nv_mfma_scale_f32_16x16x128_f8f6f4";
    cdna("gfx950", name, 128, [narrow(FP4), bytes, sums]).check_with(
        "C, v2, v3 op_sel_hi:[0,1,0] cbsz:4",
        |at @ [_, row, column]| {
            let product =
                |k| (element(A, [0, row, k]) * element(B, [0, column, k])) << (k / 32 + 1);
            (0..128).map(product).sum::<i32>() + element(C, at)
        },
    );
}

#[test]
fn mfma_of_several_blocks() {
    let inputs = part(F16, 4, |lane, place| [lane / 4, lane % 4, place]);
    let sums = part(F32, 4, |lane, place| [lane / 4, place, lane % 4]);
    let small = cdna(
        "gfx942",
        "v_mfma_f32_4x4x4_16b_f16",
        4,
        [inputs, inputs, sums],
    );
    small.check("");
    small.check_with("0 cbsz:2 abid:1", |at| small.product(at, at[0] / 4 * 4 + 1));

    let inputs = part(F32, 1, |lane, _| [lane / 32, lane % 32, 0]);
    let large = cdna(
        "gfx942",
        "v_mfma_f32_32x32x1_2b_f32",
        1,
        [inputs, inputs, part(F32, 32, ROWS_32)],
    );
    large.check("");
    large.check_with("0 blgp:2", |[block, row, column]| {
        large.product([1, row, column], block)
    });
}

fn wmma_case(
    processor: &'static str,
    lanes: u32,
    name: &'static str,
    input: Part,
    sums: Part,
) -> Case {
    Case {
        processor,
        lanes,
        name,
        depth: 16,
        parts: [input, input, sums],
    }
}

#[test]
fn wmma_of_gfx11() {
    let rows = |format| part(format, 16, |lane, place| [0, lane % 16, place]);
    let sums = |format| {
        part(format, 8, |lane, place| {
            [0, place * 2 + lane / 16, lane % 16]
        })
    };
    let float = wmma_case(
        "gfx1100",
        32,
        "v_wmma_f32_16x16x16_f16",
        rows(F16),
        sums(F32),
    );
    float.check_with("C neg_lo:[1,0,0] neg_hi:[1,0,1]", |at| {
        element(C, at).abs() - float.product(at, 0)
    });
    wmma_case(
        "gfx1100",
        32,
        "v_wmma_i32_16x16x16_iu4",
        rows(I4),
        sums(I32),
    )
    .check("neg_lo:[1,1,0]");
    let high_half = Format(32, |value| F16.1(value) << 16);
    wmma_case(
        "gfx1100",
        32,
        "v_wmma_f16_16x16x16_f16",
        rows(F16),
        sums(high_half),
    )
    .check("op_sel:[0,0,1]");
    let sums = part(F32, 4, |lane, place| [0, place * 4 + lane / 16, lane % 16]);
    wmma_case("gfx1100", 64, "v_wmma_f32_16x16x16_bf16", rows(BF16), sums).check("");
}

#[test]
fn wmma_of_gfx12() {
    let sums = |format| {
        part(format, 8, |lane, place| {
            [0, lane / 16 * 8 + place, lane % 16]
        })
    };
    let halves = part(F16, 8, |lane, place| {
        [0, lane % 16, place / 4 * 8 + lane / 16 * 4 + place % 4]
    });
    wmma_case("gfx1201", 32, "v_wmma_f16_16x16x16_f16", halves, sums(F16)).check("");
    let bytes = part(FP8, 8, |lane, place| [0, lane % 16, lane / 16 * 8 + place]);
    wmma_case(
        "gfx1201",
        32,
        "v_wmma_f32_16x16x16_fp8_fp8",
        bytes,
        sums(F32),
    )
    .check("");
    let bytes = part(I8, 4, |lane, place| {
        [0, lane % 16, [0, 8, 4, 12][lane / 16] + place]
    });
    let sums = part(I32, 4, |lane, place| {
        [0, [0, 8, 4, 12][lane / 16] + place, lane % 16]
    });
    wmma_case("gfx1201", 64, "v_wmma_i32_16x16x16_iu8", bytes, sums).check("neg_lo:[1,1,0]");
}

#[test]
fn a_sparse_a_takes_its_places_from_the_chosen_set() {
    // Of every four elements, A holds the second and the fourth. D starts as zero.
    let a = part(F16, 4, |lane, place| {
        [0, lane % 16, lane / 16 * 8 + place * 2 + 1]
    });
    let b = part(F16, 8, |lane, place| [0, lane % 16, lane / 16 * 8 + place]);
    let name = "v_mov_b32 v2, 0xdd0044\nv_smfmac_f32_16x16x32_f16";
    cdna("gfx942", name, 32, [a, b, part(F32, 4, ROWS_16)]).check_with(
        "v2 abid:2",
        |[_, row, column]| {
            (1..32)
                .step_by(2)
                .map(|k| element(A, [0, row, k]) * element(B, [0, column, k]))
                .sum()
        },
    );
}
