//! Memory instructions, and how they are counted.

use gpupgo_isa::{FaultKind, Processor, Stats};

use crate::snippet::{POISON, assemble, check, check_uniform, try_run};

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
fn counters_in_lds_work_on_every_processor() {
    // A counter of 64 bits, at offset 8, which is about to carry.
    let start = "v_mov_b32 v2, 8; v_mov_b32 v3, 5; v_mov_b32 v4, -2; v_mov_b32 v5, 0; ds_write_b64 v2, v[4:5]
        v_mov_b32 v4, 3; s_mov_b32 m0, 64";
    for processor in Processor::names() {
        let lanes = Processor::new(processor).unwrap().wave_size();
        let case = |snippet: &str, expected: &dyn Fn(u32) -> u32| {
            check(processor, &format!("{start}; {snippet}"), expected);
        };
        // The first adds the low dword alone, and the second both.
        let adds = "ds_add_u32 v2, v4 offset:4; ds_add_u64 v2, v[4:5]; ds_read_b64 v[6:7], v2; v_lshl_add_u32 v1, v7, 16, v6";
        case(adds, &|_| ((3 * lanes + 1) << 16) + 3 * lanes - 2);
        case("ds_add_rtn_u32 v1, v2, v3 offset:4", &|lane| 5 * lane);
        case(
            "ds_add_rtn_u64 v[6:7], v2, v[4:5]; v_mov_b32 v1, v7",
            &|lane| lane.min(1),
        );
        case("ds_wrxchg_rtn_b32 v1, v2, v0 offset:4", &|lane| {
            lane.saturating_sub(1)
        });
        case(
            "ds_inc_u32 v2, v3 offset:4; ds_inc_rtn_u32 v1, v2, v3 offset:4",
            &|lane| (lanes + lane) % 6,
        );
        // M0 is no part of the address.
        case("s_mov_b64 exec, 0x15; ds_append v1 offset:12; s_mov_b64 exec, -1; ds_consume v6 offset:12
            ds_append v1 offset:12; v_lshl_add_u32 v1, v1, 8, v6", &|_| (3u32.wrapping_sub(lanes) << 8) + 3);
    }
}

#[test]
fn lanes_load_into_lds_and_transpose_from_it() {
    // Each lane's number goes to its dword of the buffer, and from there 16 lanes move 16 bytes each.
    let load = "global_store_dword v31, v0, s[0:1]; v_lshlrev_b32 v2, 4, v0; s_mov_b32 m0, 64; s_mov_b64 exec, 0xffff";
    let read = "s_mov_b64 exec, -1; ds_read_b32 v1, v31 offset:64";
    check(
        "gfx950",
        &format!("{load}; global_load_lds_dwordx4 v2, s[0:1]; {read}"),
        |lane| lane,
    );
    check(
        "gfx950",
        &format!("{load}; global_load_lds_dwordx3 v2, s[0:1]; {read}"),
        |lane| {
            if lane % 4 == 3 { POISON } else { lane }
        },
    );
    // Each 16-bit element holds its index. A lane's second dword has the third and fourth rows of its column.
    let indices = "v_mov_b32 v4, 0x40004; v_mul_lo_u32 v4, v4, v0; v_add_u32 v2, 0x10000, v4; v_add_u32 v3, 0x30002, v4
        v_lshlrev_b32 v4, 3, v0; ds_write_b64 v4, v[2:3]";
    check(
        "gfx950",
        &format!("{indices}; ds_read_b64_tr_b16 v[2:3], v4; v_mov_b32 v1, v3"),
        |lane| {
            let column = lane / 16 * 64 + lane % 16;
            (column + 32) | (column + 48) << 16
        },
    );
}

#[test]
fn global_wave_sync_holds_a_cooperative_grid() {
    // Each of three workgroups counts itself, and then all must see the total.
    let mut program = assemble(
        "gfx90a",
        "v_mov_b32 v2, 2; v_mov_b32 v3, 512; global_atomic_add v3, v2, s[0:1]; s_mov_b32 m0, 0
        ds_gws_barrier v2 gds; global_load_dword v1, v3, s[0:1]; global_atomic_add v3, v1, s[0:1] offset:4; s_endpgm",
    );
    let mut data = vec![0; 256];
    let refused = program.run("snippet", [1; 3], [1; 3], &mut data.clone());
    assert_eq!(refused.unwrap_err().kind, FaultKind::NotCooperative);
    program.cooperative = true;
    program
        .run("snippet", [3, 1, 1], [1; 3], &mut data)
        .unwrap();
    assert_eq!(data[128..130], [3 * 2, 3 * 3 * 2]);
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
                scratch_accesses,
                ..stats
            },
            "{exec:#x}"
        );
    }
}
