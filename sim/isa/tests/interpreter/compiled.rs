//! Kernels compiled by clang, on every processor.

use crate::device::{Program, clang, with_argument};

const TARGETS: [&str; 7] = [
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1100",
    "gfx1100 -mwavefrontsize64",
    "gfx1151",
    "gfx1201",
];
const RECORD_WORDS: usize = 1024;
const RECORDS: usize = 512;

/// Random bits, mixed with the values at which arithmetic changes its behaviour.
fn inputs() -> Vec<u32> {
    let edges = [
        0,
        1,
        u32::MAX,
        1 << 31,
        0x7fff_ffff,
        0x7f80_0000,
        0x7ff0_0000,
        0x0080_0000,
        0x7fe0_7c00,
        0x3f80_3c00,
        0x8000,
        0x0010_0003,
    ];
    let mut state = 1u64;
    let mut random = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    };
    let mut word = || match random() >> 30 {
        0 => edges[random() as usize % edges.len()],
        _ => random(),
    };
    (0..RECORDS * RECORD_WORDS)
        .map(|index| if index % RECORD_WORDS < 8 { word() } else { 0 })
        .collect()
}

#[test]
fn arithmetic_equals_the_hosts() {
    let source = include_str!("kernels/arithmetic.cpp");
    let flags = format!("-fwrapv -ffp-contract=off -fno-math-errno -DRECORD_WORDS={RECORD_WORDS}");
    let mut expected = inputs();
    let host = clang(
        source,
        "cpp",
        &format!("{flags} -fexcess-precision=16 -O1 -shared -fPIC -lm"),
    );
    // SAFETY: the library was built just now, and `evaluate` stays within a record.
    unsafe {
        let library = libloading::Library::new(host.path().join("out")).unwrap();
        let evaluate = library
            .get::<unsafe extern "C" fn(*mut u32)>(b"evaluate")
            .unwrap();
        expected
            .chunks_mut(RECORD_WORDS)
            .for_each(|record| evaluate(record.as_mut_ptr()));
    }
    for target in TARGETS {
        for level in ["-O0", "-O2"] {
            let program = Program::build(&format!("{target} {level} {flags}"), source, "cpp");
            for (kernel, workgroup) in [("by_lane", 64), ("by_workgroup", 1)] {
                let mut data = with_argument(inputs());
                let outcome =
                    program.run(kernel, [RECORDS as u32, 1, 1], [workgroup, 1, 1], &mut data);
                outcome.unwrap_or_else(|fault| panic!("{target} {level} {kernel}: {fault}"));
                for (index, (found, wanted)) in data[2..].iter().zip(&expected).enumerate() {
                    let (word, inputs) = (
                        index % RECORD_WORDS,
                        &expected[index - index % RECORD_WORDS..][..8],
                    );
                    assert!(
                        found == wanted,
                        "{target} {level} {kernel}: word {word} is {found:#x}, not {wanted:#x}, from {inputs:x?}"
                    );
                }
            }
        }
    }
}

#[test]
fn waves_start_call_meet_and_wait() {
    let fibonacci = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34];
    for target in TARGETS {
        for options in ["-O0", "-O2", "-O2 -mllvm -amdgpu-kernarg-preload-count=1"] {
            let program = Program::build(
                &format!("{target} {options}"),
                include_str!("kernels/control.cpp"),
                "cpp",
            );
            let check = |kernel: &str, grid, workgroup, expected: Vec<u32>| {
                let mut data = with_argument(vec![0; expected.len()]);
                program
                    .run(kernel, grid, workgroup, &mut data)
                    .unwrap_or_else(|fault| panic!("{target} {options} {kernel}: {fault}"));
                assert_eq!(data[2..], expected, "{target} {options} {kernel}");
            };
            check("positions", [12, 4, 9], [5, 3, 7], vec![1; 12 * 4 * 9]);
            check(
                "reverse_through_lds",
                [320, 1, 1],
                [320, 1, 1],
                (0..200).rev().collect(),
            );
            check("recurse", [70, 1, 1], [70, 1, 1], fibonacci.repeat(7));
            check("wait_for_later_waves", [640, 1, 1], [128, 1, 1], vec![10]);
        }
    }
}
