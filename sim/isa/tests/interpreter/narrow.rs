//! The narrow types: halves of registers, bfloat16, and floats of 8, 6 and 4 bits.

use crate::snippet::check_uniform;

#[test]
fn each_half_of_a_register_is_a_register() {
    let halves = "v_mov_b32 v2, 0x00070003";
    for processor in ["gfx1100", "gfx1151", "gfx1201"] {
        check_uniform(
            processor,
            &[
                (&format!("{halves}; v_mov_b16_e32 v1.h, v2.l"), 0x0003_beef),
                (
                    &format!("{halves}; v_sub_nc_u16 v1.l, v2.h, v2.l"),
                    0xdead_0004,
                ),
                (
                    &format!("{halves}; v_cvt_f16_u16_e32 v1.h, v2.h"),
                    0x4700_beef,
                ),
                (&format!("{halves}; v_cvt_u32_u16_e32 v1, v2.h"), 7),
                (
                    &format!(
                        "{halves}; v_cmp_gt_u16_e32 vcc_lo, v2.h, v2.l; v_cndmask_b16 v1.h, v2.l, v2.h, vcc_lo"
                    ),
                    0x0007_beef,
                ),
                (
                    "v_mov_b32 v1, 0x42004000; v_fmac_f16_e32 v1.h, v1.l, v1.l",
                    0x4700_4000,
                ),
            ],
        );
    }
}

#[test]
fn the_processor_decides_the_8_bit_formats() {
    // The exponent's bias is 8 and 16 on gfx942, and one less in the standard formats.
    for (processor, factor, one) in [
        ("gfx942", 1.0, 0x40),
        ("gfx950", 2.0, 0x38),
        ("gfx1201", 2.0, 0x38),
    ] {
        let low = if processor == "gfx1201" { "v1.l" } else { "v1" };
        check_uniform(
            processor,
            &[
                ("v_cvt_f32_fp8 v1, 0x44", (1.5f32 * factor).to_bits()),
                ("v_cvt_f32_bf8 v1, 0x44", (2f32 * factor).to_bits()),
                (
                    &format!("v_cvt_pk_fp8_f32 {low}, 1.0, 0"),
                    0xdead_0000 | one,
                ),
            ],
        );
    }
}

#[test]
fn conversions_of_16_bits() {
    // 1 + 3/1024 lies between two bfloat16, at three eighths; 1 + 1/4096 between two f16, at a quarter.
    let between = "v_mov_b32 v2, 0x3f806000; v_mov_b32 v3, 0x3f800800";
    let random =
        |bits: u32, instruction: &str| format!("{between}; v_mov_b32 v4, {bits}; {instruction}");
    check_uniform(
        "gfx950",
        &[
            ("v_cvt_pk_f16_f32 v1, 1.0, -2.0", 0xc000_3c00),
            (
                "v_mov_b32 v2, 0x3f818000; v_cvt_pk_bf16_f32 v1, v2, -2.0",
                0xc000_3f82,
            ),
            ("v_cvt_pkrtz_f16_f32 v1, -1.0, 2.0 clamp", 0x3c00_0000),
            ("v_cvt_f32_bf16 v1, v2", 0xbeef_0000),
            ("v_cvt_f32_bf16 v1, 2.0", 2f32.to_bits()),
            ("v_cvt_f32_bf16_sdwa v1, v2 src0_sel:WORD_1", 0xdead_0000),
            (
                &random(0x9fff_ffff, "v_cvt_sr_bf16_f32 v1, v2, v4"),
                0xdead_3f80,
            ),
            (
                &random(0xa000_0000, "v_cvt_sr_bf16_f32 v1, v2, v4"),
                0xdead_3f81,
            ),
            (
                &random(0xbfff_ffff, "v_cvt_sr_f16_f32 v1, v3, v4 op_sel:[0,0,1]"),
                0x3c00_beef,
            ),
            (
                &random(0xc000_0000, "v_cvt_sr_f16_f32 v1, v3, v4 op_sel:[0,0,1]"),
                0x3c01_beef,
            ),
        ],
    );
}

#[test]
fn scaled_conversions() {
    // In E4M3, 0x38 is 1 and 0x44 is 3. In E2M1, 3 is 1.5 and 0xf is -6.
    let codes = "v_mov_b32 v2, 0x4438f300";
    check_uniform(
        "gfx950",
        &[
            (
                &format!("{codes}; v_cvt_scalef32_f32_fp8 v1, v2, 4.0 op_sel:[1,1,0]"),
                12f32.to_bits(),
            ),
            (
                &format!("{codes}; v_cvt_scalef32_pk_f16_fp8 v1, v2, 0.5 op_sel:[1,0,0]"),
                0x3e00_3800,
            ),
            (
                &format!("{codes}; v_cvt_scalef32_pk_bf16_fp4 v1, v2, 2.0 op_sel:[1,0,0]"),
                0xc140_4040,
            ),
            // The scale's mantissa does not count.
            (
                "v_mov_b32 v2, 6.0; v_mov_b32 v3, 3.0; v_cvt_scalef32_pk_fp8_f32 v1, 2.0, v2, v3 op_sel:[0,0,0,1]",
                0x4438_beef,
            ),
            (
                "v_mov_b32 v2, 1.75; v_mov_b32 v3, 100.0; v_cvt_scalef32_pk_fp4_f32 v1, v2, -v3, 1.0 op_sel:[0,0,1,0]",
                0xdead_f4ef,
            ),
        ],
    );
    // The sixth 6-bit element lies in two registers. Two sources take turns, so it is the second's third.
    let spread: String = (8..24)
        .map(|n| format!("v_mov_b32 v{n}, {}.0;", n - 8))
        .collect();
    let packed = format!("{spread} v_cvt_scalef32_2xpk16_fp6_f32 v[24:29], v[8:23], v[10:25], 4.0");
    check_uniform(
        "gfx950",
        &[(
            &format!(
                "{packed}; v_cvt_scalef32_pk32_f16_fp6 v[8:23], v[24:29], 4.0; v_mov_b32 v1, v10"
            ),
            0x4400_4000,
        )],
    );
}
