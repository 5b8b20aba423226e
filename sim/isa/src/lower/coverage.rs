//! Sweeps the opcodes of every encoding, and checks that each instruction that LLVM knows is lowered or is listed here.

use std::collections::BTreeMap;

use crate::Processor;
use crate::wave::WaveSize;

/// Parts of the names of the instructions that the simulator lacks. `docs/contributing/interpreter.md` lists the same.
#[rustfmt::skip]
const LACKING: &[&str] = &[
    // Transposing loads from global memory, and of 6-bit elements.
    "_load_tr_", "_tr_b6",
    // Graphics and ray tracing.
    "image_", "_format_", "v_interp", "_param_load", "_direct_load", "_gs_reg", "bvh", "screen_partition", "mullit",
    "ordered", "s_setkill", "export",
    // The semaphores of global wave sync, and gfx12's named barriers.
    "ds_gws_sema", "s_barrier_", "s_get_barrier",
    // Trap handlers and debuggers.
    "s_rfe", "s_sethalt", "s_sendmsg", "s_endpgm_saved", "s_getreg", "s_setreg",
    // No compiler emits these for HIP.
    "_fork", "s_cbranch_join", "s_subvector", "s_setvskip", "s_alloc_vgpr", "_block", "s_scratch_", "s_buffer_store",
    "s_buffer_atomic", "buffer_store_lds", "condxchg", "v_mqsad_u32_u8", "v_mfma_ld_scale",
];

fn encodings() -> impl Iterator<Item = [u32; 3]> {
    let vop1 = (0..256).map(|op| 0x7e08_0102 | op << 9);
    let vopc = (0..256).map(|op| 0x7c00_0902 | op << 17);
    let vop2 = (0..62).map(|op| 0x000c_0902 | op << 25);
    let sop1 = (0..256).flat_map(|op| [0xbe80_0000 | op << 8, 0xbe80_0004 | op << 8]);
    let sopc_and_sopp = (0..256).map(|op| 0xbf00_0000 | op << 16);
    let sop2_and_sopk = (0..125).map(|op| 0x8000_0804 | op << 23);
    let short = vop1
        .chain(vopc)
        .chain(vop2)
        .chain(sop1)
        .chain(sopc_and_sopp)
        .chain(sop2_and_sopk);
    let long = (0xc000..0xf700)
        .flat_map(|high: u32| [0, 0x4000, 0x8000, 0xc000, 0x407c].map(|low| high << 16 | low));
    let long = long.flat_map(|first| {
        [0, 0x104, 0x2_0104, 0x0402_0100, 0x007f_0402, 0x007c_0402].map(|second| [first, second, 0])
    });
    short.map(|first| [first, 0x1234, 0]).chain(long)
}

#[test]
fn every_instruction_is_lowered_or_listed() {
    for name in Processor::names() {
        let processor = Processor::new(name).unwrap();
        let size = if processor.wave_size() == 32 {
            WaveSize::Wave32
        } else {
            WaveSize::Wave64
        };
        // A name counts as lowered once any of its encodings is.
        let mut failures = BTreeMap::<String, Option<String>>::new();
        for words in encodings() {
            let bytes = words.map(u32::to_le_bytes);
            let Some(found) = processor
                .disassembler
                .disassemble(bytes.as_flattened(), size)
            else {
                continue;
            };
            let mnemonic = found.text.split(' ').next().unwrap();
            if !LACKING.iter().any(|part| mnemonic.contains(part))
                && failures.get(mnemonic) != Some(&None)
            {
                let failure = super::lower(&found, processor.target(size)).err();
                failures.insert(
                    mnemonic.to_owned(),
                    failure.map(|lack| format!("{}: {}", found.text, lack.0)),
                );
            }
        }
        assert!(
            failures.len() > 1000,
            "the sweep found only {} instructions of {name}",
            failures.len()
        );
        let failures: Vec<_> = failures.into_values().flatten().collect();
        assert!(failures.is_empty(), "{name}: {failures:#?}");
    }
}
