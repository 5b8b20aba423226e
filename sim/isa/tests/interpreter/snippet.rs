//! Runs a few instructions as one wave.
//!
//! A snippet's instructions are separated by semicolons. It starts with the lane's number in v0, four times that in v31 and
//! a zeroed 1 KiB buffer's address in s[0:1], and must keep those. Its answer is v1. It has 512 bytes of LDS and 64 of scratch.

use gpupgo_isa::{Fault, Stats};

use crate::device::Program;

pub const POISON: u32 = 0xdead_beef;

pub fn assemble(processor: &str, snippet: &str) -> Program {
    let particular = if processor.starts_with("gfx9") {
        ".amdhsa_accum_offset 32"
    } else {
        ".amdhsa_wavefront_size32 1"
    };
    let registers = if processor.starts_with("gfx9") {
        40
    } else {
        32
    };
    let source = format!(
        ".text\n.p2align 8\n.globl snippet\n.protected snippet\nsnippet:
        v_lshlrev_b32 v31, 2, v0
        {}
        s_mov_b64 exec, -1
        global_store_dword v31, v1, s[0:1]
        s_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel snippet
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_system_vgpr_workitem_id 1
        .amdhsa_next_free_vgpr {registers}
        .amdhsa_next_free_sgpr 32
        .amdhsa_float_denorm_mode_32 3
        .amdhsa_group_segment_fixed_size 512
        .amdhsa_private_segment_fixed_size 64
        {particular}
        .end_amdhsa_kernel",
        snippet.replace(';', "\n"),
    );
    let halves = snippet.contains(".l,") || snippet.contains(".h");
    let flags = if halves {
        "-Xclangas -target-feature -Xclangas +real-true16"
    } else {
        ""
    };
    Program::build(&format!("{processor} {flags}"), &source, "s")
}

pub fn try_run(processor: &str, snippet: &str) -> Result<(Vec<u32>, Stats), Fault> {
    let lanes = if processor.starts_with("gfx9") {
        64
    } else {
        32
    };
    let mut data = vec![0; 256];
    let stats =
        assemble(processor, snippet).run("snippet", [lanes, 1, 1], [lanes, 1, 1], &mut data)?;
    data.truncate(lanes as usize);
    Ok((data, stats))
}

#[track_caller]
pub fn check(processor: &str, snippet: &str, expected: impl Fn(u32) -> u32) {
    let (answers, _) =
        try_run(processor, snippet).unwrap_or_else(|fault| panic!("{snippet}: {fault}"));
    let expected: Vec<_> = (0..answers.len() as u32).map(expected).collect();
    assert!(
        answers == expected,
        "{processor}: {snippet}\n gave {answers:x?}\n not  {expected:x?}"
    );
}

/// Snippets whose answer is the same in every lane.
#[track_caller]
pub fn check_uniform(processor: &str, cases: &[(&str, u32)]) {
    for &(snippet, expected) in cases {
        check(processor, snippet, |_| expected);
    }
}
