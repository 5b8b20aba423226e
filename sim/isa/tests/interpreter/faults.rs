//! What stops a launch, and what the report says.

use std::sync::atomic::Ordering;

use gpupgo_isa::{Culprit, FaultKind, Processor};

use crate::device::DATA;
use crate::snippet::{assemble, try_run};

#[test]
fn a_fault_names_its_cause_and_instruction() {
    let lacks = |what: &str| FaultKind::Unsupported(what.to_owned());
    let cases = [
        (
            "global_load_b32 v1, v31, s[0:1] offset:1000",
            FaultKind::Unmapped {
                address: DATA + 1024,
            },
        ),
        (
            "global_store_b64 v31, v[0:1], s[0:1] offset:896",
            FaultKind::Unmapped {
                address: DATA + 1024,
            },
        ),
        (
            "s_load_b32 s4, s[0:1], -0x4",
            FaultKind::Unmapped { address: DATA - 4 },
        ),
        (
            "global_atomic_add_u64 v31, v[0:1], s[0:1]",
            FaultKind::Misaligned { address: DATA + 4 },
        ),
        (
            "ds_store_b32 v31, v0 offset:400",
            FaultKind::OutsideLds {
                offset: 512,
                size: 512,
            },
        ),
        (
            "scratch_load_b32 v1, v31, off",
            FaultKind::OutsideScratch {
                offset: 64,
                size: 64,
            },
        ),
        (
            "ds_add_u64 v31, v[0:1]",
            FaultKind::MisalignedOffset { offset: 4 },
        ),
        ("v_mov_b32_e32 v32, 0", FaultKind::UnallocatedRegister),
        ("s_trap 2", FaultKind::Trap { id: 2 }),
        ("v_mullit_f32 v1, v0, v0, v0", lacks("this instruction")),
        (
            "ds_store_b32 v31, v0 gds",
            lacks("`gds` on this instruction"),
        ),
    ];
    for (instruction, kind) in cases {
        let fault = try_run("gfx1100", instruction).unwrap_err();
        assert_eq!(
            (&fault.kind, fault.instruction.as_str()),
            (&kind, instruction)
        );
        assert!(fault.to_string().contains(instruction));
        assert_eq!(
            fault.pc % 256,
            4,
            "the snippet follows one short instruction"
        );
    }
}

#[test]
fn a_fault_names_its_lane() {
    // v0 has x in its low 10 bits, then y. The first work-item to reach past LDS is (2, 5), the 53rd.
    let position = "v_lshrrev_b32 v2, 10, v0; v_and_b32 v3, 0x3ff, v0; v_mad_u32_u24 v2, v2, 10, v3; v_lshlrev_b32 v2, 2, v2";
    for access in [
        "ds_load_b32 v1, v2",
        "ds_store_b32 v2, v1",
        "ds_add_u32 v2, v1",
    ] {
        let program = assemble(
            "gfx1100",
            &format!("{position}; {access} offset:304; s_endpgm"),
        );
        let fault = program
            .run("snippet", [10, 8, 1], [10, 8, 1], &mut [])
            .unwrap_err();
        let culprit = Culprit {
            workgroup: [0; 3],
            wave: 1,
            lane: Some((20, [2, 5, 0])),
        };
        assert_eq!(fault.culprit, Some(culprit), "{access}");
    }
}

#[test]
fn code_is_checked_too() {
    let kind = |snippet| try_run("gfx1100", snippet).unwrap_err().kind;
    assert_eq!(kind(".long 0xffffffff"), FaultKind::IllegalInstruction);
    assert_eq!(kind("s_setpc_b64 s[0:1]"), FaultKind::OutsideCode);
    assert!(matches!(
        kind("s_getpc_b64 s[4:5]; global_store_b32 v31, v0, s[4:5]"),
        FaultKind::ReadOnly { .. }
    ));
}

#[test]
fn an_endless_kernel_can_be_cancelled() {
    let program = assemble("gfx1100", "s_branch -1");
    let outcome = std::thread::scope(|scope| {
        let running = scope.spawn(|| program.run("snippet", [32, 1, 1], [32, 1, 1], &mut []));
        program.cancel.store(true, Ordering::Relaxed);
        running.join().unwrap()
    });
    assert_eq!(outcome.unwrap_err().kind, FaultKind::Cancelled);
}

#[test]
fn an_unknown_processor_lists_the_known() {
    let error = Processor::new("gfx600").err().unwrap().to_string();
    assert!(
        error.contains("gfx600") && error.contains("gfx1100"),
        "{error}"
    );
}
