//! Scalar results and SCC, at the edges that compiled kernels seldom reach.

use crate::snippet::check;

#[test]
fn results_and_scc() {
    let cases: &[(&str, u32, bool)] = &[
        ("s_add_i32 s4, 0x7fffffff, 1", 1 << 31, true),
        ("s_add_u32 s4, 0x7fffffff, 1", 1 << 31, false),
        ("s_sub_u32 s5, 0, 1; s_subb_u32 s4, 7, 7", u32::MAX, true),
        ("s_lshl4_add_u32 s4, 0x10000001, 2", 18, true),
        ("s_bfe_i32 s4, -16, 0x30002", -4i32 as u32, true),
        ("s_bfe_u32 s4, -16, 0x40000", 0, false),
        (
            "s_movk_i32 s4, -2; s_cmpk_lt_i32 s4, -1",
            -2i32 as u32,
            true,
        ),
        (
            "s_movk_i32 s4, -2; s_cmpk_eq_u32 s4, 0xfffe",
            -2i32 as u32,
            false,
        ),
        (
            "s_mov_b64 s[6:7], 0xffffff00; s_not_b32 s4, s7",
            u32::MAX,
            true,
        ),
        (
            "s_mov_b32 s4, 1; s_bitset1_b32 s4, 33; s_bitcmp0_b32 s4, 1",
            3,
            false,
        ),
        ("s_wqm_b32 s4, 0x1020", 0xf0f0, true),
        ("s_ff1_i32_b64 s4, 0; s_cmp_lg_u64 0, -1", u32::MAX, true),
        (
            "s_call_b64 s[6:7], 1; s_trap 2; s_getpc_b64 s[4:5]; s_sub_u32 s4, s4, s6",
            8,
            false,
        ),
    ];
    for processor in ["gfx942", "gfx1100"] {
        for &(snippet, result, scc) in cases {
            let snippet = format!(
                "{snippet}; s_cselect_b32 s5, 1, 0; v_mov_b32 v1, s4; v_writelane_b32 v1, s5, 0"
            );
            check(processor, &snippet, |lane| {
                if lane == 0 { scc.into() } else { result }
            });
        }
    }
}
