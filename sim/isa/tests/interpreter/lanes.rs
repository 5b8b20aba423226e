//! Instructions that cross lanes, with some lanes inactive.

use crate::snippet::{POISON, check};

/// Every fourth lane, from lane 1, is off.
const SOME_OFF: &str = "s_mov_b32 exec_lo, 0xdddddddd; s_mov_b32 exec_hi, 0xdddddddd";

fn on(lane: u32) -> bool {
    lane % 4 != 1
}

#[test]
fn dpp_patterns() {
    let moved = |control: &str| format!("v_mov_b32_dpp v1, v0 {control}");
    for processor in ["gfx942", "gfx1100"] {
        check(processor, &moved("quad_perm:[3,2,1,0]"), |lane| lane ^ 3);
        check(processor, &moved("row_shl:3"), |lane| {
            if lane % 16 < 13 { lane + 3 } else { POISON }
        });
        check(processor, &moved("row_shr:2 bound_ctrl:1"), |lane| {
            if lane % 16 < 2 { 0 } else { lane - 2 }
        });
        check(processor, &moved("row_ror:1"), |lane| {
            if lane % 16 == 0 { lane + 15 } else { lane - 1 }
        });
        check(
            processor,
            &moved("row_mirror row_mask:0x2 bank_mask:0x4"),
            |lane| {
                if (24..28).contains(&lane) {
                    47 - lane
                } else {
                    POISON
                }
            },
        );
    }
    check("gfx942", &moved("row_bcast:15 row_mask:0xa"), |lane| {
        [POISON, 15, POISON, 47][lane as usize / 16]
    });
    check("gfx942", &moved("row_bcast:31 row_mask:0xc"), |lane| {
        if lane < 32 { POISON } else { 31 }
    });
    check("gfx942", &moved("wave_shr:1"), |lane| {
        lane.checked_sub(1).unwrap_or(POISON)
    });
    check("gfx1100", &moved("row_xmask:5"), |lane| lane ^ 5);
    check("gfx1100", &moved("row_share:7"), |lane| lane / 16 * 16 + 7);
    check("gfx1100", &moved("dpp8:[7,6,5,4,3,2,1,0]"), |lane| lane ^ 7);
}

#[test]
fn dpp_from_an_inactive_lane() {
    let added = |control: &str| format!("{SOME_OFF}; v_add_nc_u32_dpp v1, v0, v31 {control}");
    let expected = |missing: fn(u32) -> u32| {
        move |lane: u32| match lane % 4 {
            0 => missing(lane),
            1 => POISON,
            _ => (lane ^ 1) + 4 * lane,
        }
    };
    check("gfx1100", &added("row_xmask:1"), expected(|_| POISON));
    check(
        "gfx1100",
        &added("row_xmask:1 bound_ctrl:1"),
        expected(|lane| 4 * lane),
    );
    check(
        "gfx1100",
        &added("row_xmask:1 fi:1"),
        expected(|lane| 5 * lane + 1),
    );
    check(
        "gfx1100",
        &added("dpp8:[1,0,3,2,5,4,7,6]"),
        expected(|lane| 4 * lane),
    );
}

#[test]
fn permutes_and_swizzles() {
    for (processor, size) in [("gfx942", 64), ("gfx1100", 32)] {
        check(processor, "ds_permute_b32 v1, v31, v0 offset:4", |lane| {
            (lane + size - 1) % size
        });
        check(
            processor,
            &format!("{SOME_OFF}; ds_bpermute_b32 v1, v31, v0 offset:4"),
            |lane| match (on(lane), on(lane + 1)) {
                (false, _) => POISON,
                (_, false) => 0,
                _ => (lane + 1) % size,
            },
        );
        check(
            processor,
            "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,16)",
            |lane| lane ^ 16,
        );
        check(
            processor,
            "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,3)",
            |lane| lane / 8 * 8 + 3,
        );
        check(
            processor,
            "ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,1,0,3,2)",
            |lane| lane ^ 1,
        );
    }
    let reversing = "s_mov_b32 s4, 0x89abcdef; s_mov_b32 s5, 0x01234567";
    check(
        "gfx1100",
        &format!("{reversing}; v_permlane16_b32 v1, v0, s4, s5"),
        |lane| lane ^ 15,
    );
    check(
        "gfx1100",
        &format!("{reversing}; v_permlanex16_b32 v1, v0, s4, s5"),
        |lane| lane ^ 31,
    );
}

#[test]
fn single_lanes_ignore_exec() {
    let snippet = "s_mov_b64 exec, 0; v_readlane_b32 s4, v31, 5; v_writelane_b32 v1, s4, 9";
    check(
        "gfx942",
        snippet,
        |lane| if lane == 9 { 20 } else { POISON },
    );
    let ranks = format!(
        "{SOME_OFF}; v_mbcnt_lo_u32_b32 v1, exec_lo, 0; v_mbcnt_hi_u32_b32 v1, exec_hi, v1"
    );
    check("gfx942", &ranks, |lane| {
        if on(lane) {
            (0..lane).filter(|&lower| on(lower)).count() as u32
        } else {
            POISON
        }
    });
}

#[test]
fn compares_clear_the_bits_of_inactive_lanes() {
    check(
        "gfx942",
        &format!("{SOME_OFF}; v_cmp_gt_u32 vcc, 40, v0; s_mov_b64 exec, -1; v_mov_b32 v1, vcc_hi"),
        |_| 0xdd,
    );
    check(
        "gfx1100",
        "v_cmpx_lt_u32 29, v0; v_mov_b32 v1, exec_lo",
        |lane| if lane > 29 { 0xc000_0000 } else { POISON },
    );
}

#[test]
fn registers_chosen_at_run_time() {
    check(
        "gfx1100",
        "s_mov_b32 m0, 3; v_movreld_b32 v4, v0; v_movrels_b32 v2, v4; v_add_nc_u32 v1, v2, v7",
        |lane| 2 * lane,
    );
    check(
        "gfx942",
        "s_set_gpr_idx_on 29, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_off",
        |lane| 4 * lane,
    );
    check(
        "gfx942",
        "v_accvgpr_write_b32 a1, v0; v_accvgpr_mov_b32 a7, a1; v_accvgpr_read_b32 v1, a7",
        |lane| lane,
    );
}

#[test]
fn an_unused_source_may_hold_the_constant_zero() {
    // As LLVM 24 encodes them: v_mbcnt_lo_u32_b32 v1, exec_lo, 0; v_mov_b32_e64 v1, v1; v_nop_e64.
    let words = ".long 0xd71f0001, 0x0201007e, 0xd5810001, 0x02010101, 0xd5800000, 0x02010080";
    for processor in ["gfx1100", "gfx1151", "gfx1201"] {
        check(processor, words, |lane| lane);
    }
}

#[test]
fn rows_swap_between_two_registers() {
    for width in [16, 32] {
        let swap = |first, second| {
            format!(
                "v_mov_b32 v{first}, v0; v_add_u32 v{second}, 100, v0; v_permlane{width}_swap_b32 v{first}, v{second}"
            )
        };
        let is_odd = |lane: u32| lane / width % 2 == 1;
        check("gfx950", &swap(1, 2), |lane| {
            if is_odd(lane) {
                100 + lane - width
            } else {
                lane
            }
        });
        check("gfx950", &swap(2, 1), |lane| {
            if is_odd(lane) {
                100 + lane
            } else {
                lane + width
            }
        });
    }
}
