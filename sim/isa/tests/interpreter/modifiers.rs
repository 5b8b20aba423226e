//! The vector encodings' modifiers, and the floating-point modes.

use crate::snippet::{check, check_uniform};

#[test]
fn vop3_and_halves() {
    check_uniform(
        "gfx1100",
        &[
            (
                "v_mov_b32 v2, 4.0; v_fma_f32 v1, -|v2|, neg(0.5), -v2",
                (-2f32).to_bits(),
            ),
            ("v_add_f32 v1, 0.5, 4.0 clamp", 1f32.to_bits()),
            ("v_add_f32 v1, 0x7fc00000, 4.0 clamp", 0),
            (
                "v_add_f64 v[0:1], 0x40140000, -1.0; v_mov_b32 v1, v1",
                (4f64.to_bits() >> 32) as u32,
            ),
            ("v_sub_nc_u32 v1, 3, 5 clamp", 0),
            ("v_add_nc_i32 v1, 0x7fffffff, 5 clamp", 0x7fff_ffff),
            // 1.5 in the high half, plus 2.
            (
                "v_mov_b32 v2, 0x3e000000; v_add_f16 v1.h, 2.0, v2.h",
                0x4300_beef,
            ),
            (
                "v_mov_b32 v2, 0x3e000000; v_fma_mix_f32 v1, v2, 4.0, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
                7f32.to_bits(),
            ),
        ],
    );
}

#[test]
fn gfx9_zeroes_the_other_half_only_for_its_older_instructions() {
    check_uniform(
        "gfx942",
        &[
            ("v_add_u16 v1, 1, 2", 3),
            ("v_mad_u16 v1, 2, 3, 4", 0xdead_000a),
            ("v_mad_u16 v1, 2, 3, 4 op_sel:[0,0,0,1]", 0x000a_beef),
        ],
    );
}

#[test]
fn sdwa() {
    let add = |first: &str, destination: &str| {
        format!(
            "v_mov_b32 v2, 0x1234f078; v_add_u32_sdwa v1, {first}, v2 {destination} src0_sel:BYTE_1 src1_sel:BYTE_3"
        )
    };
    check_uniform(
        "gfx942",
        &[
            (&add("v2", "dst_sel:DWORD"), 0xf0 + 0x12),
            (&add("sext(v2)", "dst_sel:DWORD"), 0x12 - 0x10),
            (
                &add("v2", "dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE"),
                0xde02_beef,
            ),
            (
                &add("v2", "dst_sel:WORD_1 dst_unused:UNUSED_PAD"),
                0x0102_0000,
            ),
            (
                "v_mov_b32_sdwa v1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_0",
                0xffff_ef00,
            ),
        ],
    );
}

#[test]
fn both_halves_read_before_either_writes() {
    check(
        "gfx1100",
        "v_mov_b32 v1, v0; v_mov_b32 v2, v31; v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1; v_sub_nc_u32 v1, v1, v2",
        |lane| 3 * lane,
    );
    check_uniform(
        "gfx942",
        &[
            (
                "v_mov_b32 v1, 0x00050003; v_pk_sub_u16 v1, v1, v1 op_sel:[1,0] op_sel_hi:[0,1]",
                0xfffe_0002,
            ),
            (
                "v_mov_b32 v2, 2.0; v_mov_b32 v3, 4.0; v_pk_mul_f32 v[2:3], v[2:3], v[2:3] op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]; v_add_f32 v1, v2, v3",
                4f32.to_bits(),
            ),
        ],
    );
}

#[test]
fn dot_products() {
    let bytes = "v_mov_b32 v2, 0xff020304";
    check_uniform(
        "gfx1100",
        &[
            (
                &format!("{bytes}; v_dot4_u32_u8 v1, v2, v2, 1"),
                255 * 255 + 4 + 9 + 16 + 1,
            ),
            (
                &format!("{bytes}; v_dot4_i32_iu8 v1, v2, v2, 0 neg_lo:[1,0,0]"),
                (29 - 255) as u32,
            ),
            (
                "v_mov_b32 v2, 0x40004200; v_dot2_f32_f16 v1, v2, v2, 1.0 neg_hi:[1,0,0]",
                (9f32 - 4.0 + 1.0).to_bits(),
            ),
        ],
    );
    // In E4M3, 0x40 is 2 and 0x44 is 3.
    let fp8 = "v_mov_b32 v2, 0x4044; v_dot4_f32_fp8_fp8 v1, v2, v2, -4.0 neg_hi:[0,0,1]";
    check_uniform("gfx1201", &[(fp8, (4f32 + 9.0 + 4.0).to_bits())]);
    check_uniform(
        "gfx90a",
        &[(
            "v_mov_b32 v2, 0x00020003; v_dot2_u32_u16 v1, v2, v2, 0 op_sel:[1,0,0]",
            2 * 3 + 2 * 2,
        )],
    );
}

#[test]
fn denormal_and_rounding_modes() {
    let one = 1f32.to_bits();
    check_uniform(
        "gfx1100",
        &[
            ("v_add_f32 v1, 3, 4", 7),
            ("s_denorm_mode 12; v_add_f32 v1, 3, 4", 0),
            ("v_sqrt_f32 v1, 4", 0),
            ("v_add_f32 v1, 1.0, 1", one),
            ("s_round_mode 1; v_add_f32 v1, 1.0, 1", one + 1),
            ("s_round_mode 3; v_sub_f32 v1, 1.0, 1", one - 1),
            (
                "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 2; v_cvt_f32_u32 v1, -1",
                4_294_967_296f32.to_bits() - 1,
            ),
            (
                "s_round_mode 4; v_cvt_f16_f32 v1.l, 0x3f800001",
                0xdead_3c01,
            ),
        ],
    );
}

#[test]
fn truth_tables_and_packing_shifts() {
    let (a, b, c) = (0x1234_5678u32, 0x0ff0_f00f, 0xdead_beef);
    let inputs = format!("v_mov_b32 v2, {a}; v_mov_b32 v3, {b}");
    check_uniform(
        "gfx950",
        &[
            // A table is its function of 0xf0, 0xcc and 0xaa.
            (
                &format!(
                    "{inputs}; v_bitop3_b32 v1, v2, v3, v4 bitop3:{}",
                    0xf0 & !0xcc ^ 0xaa
                ),
                a & !b ^ c,
            ),
            (
                &format!("{inputs}; v_bitop3_b16 v1, v2, v3, v4 bitop3:0xc0 op_sel:[1,0,0,1]"),
                (a >> 16 & b) << 16 | 0xbeef,
            ),
            (
                "v_mov_b32 v2, 999; v_ashr_pk_i8_i32 v1, v2, -16, 2",
                0xdead_fc7f,
            ),
            (
                "v_mov_b32 v2, 999; v_ashr_pk_u8_i32 v1, v2, -16, 2",
                0xdead_00f9,
            ),
            ("v_prng_b32 v1, v2", c << 1 ^ 197),
        ],
    );
}
