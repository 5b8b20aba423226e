//! Memory instructions, and how they are counted.

use gpupgo_isa::Stats;

use crate::snippet::{POISON, check, check_uniform, try_run};

#[test]
fn nothing_starts_as_zero() {
    for processor in ["gfx942", "gfx1100"] {
        check_uniform(
            processor,
            &[
                ("v_mov_b32 v1, s9", POISON),
                ("ds_read_b32 v1, v31", POISON),
                ("s_mov_b32 s4, 8; scratch_load_dword v1, off, s4", POISON),
            ],
        );
    }
}

#[test]
fn parts_of_dwords() {
    check_uniform(
        "gfx1100",
        &[
            ("ds_load_i8 v1, v31 offset:1", 0xffff_ffbe),
            ("ds_load_u8_d16_hi v1, v31", 0x00ef_beef),
            ("ds_load_i8_d16 v1, v31 offset:3", 0xdead_ffde),
            (
                "v_mov_b32 v2, 0x12345678; scratch_store_b32 off, v2, off offset:2; scratch_load_b32 v1, off, off offset:4",
                0xdead_1234,
            ),
            (
                "v_mov_b32 v2, 0x12345678; global_store_d16_hi_b8 v31, v2, s[0:1] offset:1; global_load_b32 v1, v31, s[0:1]",
                0x3400,
            ),
        ],
    );
}

#[test]
fn atomics_apply_lane_by_lane() {
    let zeroed = "v_mov_b32 v2, 0; v_mov_b32 v3, 5; ds_write_b32 v2, v2";
    check(
        "gfx942",
        &format!("{zeroed}; global_atomic_add v1, v2, v0, s[0:1] sc0"),
        |lane| (0..lane).sum(),
    );
    check(
        "gfx942",
        &format!("{zeroed}; ds_inc_rtn_u32 v1, v2, v3"),
        |lane| lane % 6,
    );
    check(
        "gfx1100",
        &format!("{zeroed}; global_atomic_dec_u32 v1, v2, v3, s[0:1] glc"),
        |lane| (6 - lane % 6) % 6,
    );
    // The generations order the expected and the new value differently.
    check(
        "gfx942",
        &format!("{zeroed}; ds_cmpst_rtn_b32 v1, v2, v2, v3"),
        |lane| 5 * lane.min(1),
    );
    check(
        "gfx1100",
        &format!("{zeroed}; ds_cmpstore_rtn_b32 v1, v2, v3, v2"),
        |lane| 5 * lane.min(1),
    );
}

#[test]
fn buffers_check_each_dword() {
    for (processor, flags) in [("gfx942", 0x0002_7000), ("gfx1100", 0x3102_7000)] {
        let buffer = format!(
            "s_mov_b32 s2, 40; s_mov_b32 s3, {flags}; buffer_store_dword v31, v31, s[0:3], 0 offen"
        );
        check(
            processor,
            &format!("{buffer}; global_load_dword v1, v31, s[0:1]"),
            |lane| if lane < 10 { 4 * lane } else { 0 },
        );
        let sum = "buffer_load_dwordx2 v[2:3], v31, s[0:3], 0 offen; v_add3_u32 v1, v2, v3, 0";
        check(processor, &format!("{buffer}; {sum}"), |lane| {
            [lane, lane + 1].iter().filter(|&&at| at < 10).sum::<u32>() * 4
        });
    }
}

#[test]
fn flat_accesses_count_by_where_they_land() {
    // Lanes 0 and 1 point into LDS, the next two into scratch, and the rest at the buffer.
    let pointers = "v_mov_b32 v2, 0; v_mov_b32 v3, s1
        s_mov_b64 s[4:5], src_private_base; v_cmp_gt_u32 s6, 4, v0; v_cndmask_b32 v3, v3, s5, s6
        s_mov_b64 s[4:5], src_shared_base; v_cmp_gt_u32 s6, 2, v0; v_cndmask_b32 v3, v3, s5, s6";
    for (exec, global_atomics, scratch_accesses) in [
        (0, 0, 0),
        (0x3, 0, 0),
        (0xc, 0, 1),
        (0xf0, 1, 0),
        (0xff, 1, 1),
    ] {
        let (_, stats) = try_run(
            "gfx1100",
            &format!("{pointers}; s_mov_b32 exec_lo, {exec}; flat_atomic_add_u32 v[2:3], v0"),
        )
        .unwrap();
        assert_eq!(
            stats,
            Stats {
                waves: 1,
                instructions: 10 + 4,
                global_atomics,
                scratch_accesses
            },
            "{exec:#x}"
        );
    }
}
