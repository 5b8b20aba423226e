//! What needs no compiler. The end-to-end tests take real modules across the bridge.

use gpupgo_format::blocks::Counters;

use crate::block_map::block_map;
use crate::job::Job;
use crate::selects;
use crate::stand_in::{Processor, StandIn};
use crate::text::Module;
use crate::text::tokens::{quote, split, unquote};

/// As an LLVM later than 22 might print it.
const LATER: &str = r#"
@__profn_k = private constant [1 x i8] c"k"

define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) #0 {
entry:
  %slot = alloca b8, align 1, addrspace(5)
  %limit = add unheard-of i32 %n, 1, !dbg !1
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi nsz float [ f0x3DCCCCCD, %entry ], [ %more, %loop ]
  call void @llvm.instrprof.increment(ptr @__profn_k, i64 -2, i32 1, i32 0)
  %more = call float @llvm.future(float %sum, i32 %i), !dbg !1
  %next = add nuw i32 %i, 1
  switch i32 %next, label %loop [
    i32 9, label %exit
  ], !prof !9

exit:                                             ; preds = %loop
  %done = icmp eq i32 %next, %limit
  ret void
}

declare float @llvm.future(float, i32) #1

attributes #0 = { denormal_fpenv(dynamic) convergent "a b"="c" }
attributes #1 = { convergent willreturn }

!1 = !DILocation(line: 7, column: 2, scope: !2)
!2 = distinct !DISubprogram(name: "k, file: !1", file: !3, line: 5)
!3 = !DIFile(filename: "a\22.mlir", directory: "/src")
"#;

fn processor(name: &str, features: &str) -> Option<Processor> {
    Processor::new(name.to_owned(), features).ok()
}

#[test]
fn the_stand_in_has_the_integers_and_none_of_the_new_syntax() {
    let module = Module::parse(LATER).unwrap();
    let stand_in = StandIn::of(&module, &processor("gfx942", "").unwrap()).unwrap();
    for absent in [
        "b8",
        "unheard",
        "f0x",
        "future",
        "fpenv",
        "float",
        "unknown(),",
    ] {
        assert!(
            !stand_in.text.contains(absent),
            "{absent} in {}",
            stand_in.text
        );
    }
    for present in [
        "add nuw i32",
        "phi i32 [ 0,",
        "i32 9, label",
        "_) convergent\n",
        r#"convergent "a b"="c""#,
    ] {
        assert!(
            stand_in.text.contains(present),
            "no {present} in {}",
            stand_in.text
        );
    }
    let mut operands = Vec::from_iter(stand_in.bodies[0].markers.values().cloned());
    operands.sort();
    assert_eq!(operands, [vec![], vec!["%sum", "%i"]]);
}

#[test]
fn the_block_map_has_the_flow_and_the_lines() {
    let map = block_map(&Module::parse(LATER).unwrap());
    assert_eq!(map.files, [b"/src/a\".mlir"]);
    let function = &map.functions[0];
    let hash = u64::MAX - 1;
    assert_eq!(
        (&*function.name, function.counters),
        ("k", Counters::Record { hash })
    );
    let blocks = function.blocks.iter().map(|block| {
        let successors = Vec::from_iter(block.successors.iter().map(|edge| edge.to));
        let lines = block
            .work
            .iter()
            .filter_map(|it| Some(map.places[it.place?].line));
        (
            successors,
            block.counter,
            block.instructions(),
            Vec::from_iter(lines),
        )
    });
    let expected = [
        (vec![1], None, 3, vec![7]),
        (vec![1, 2], Some(0), 3, vec![7]),
        (vec![], None, 2, vec![]),
    ];
    assert_eq!(Vec::from_iter(blocks), expected);
}

#[test]
fn a_block_that_only_holds_a_counter_does_no_work() {
    let edge = "edge:\n  call void @llvm.instrprof.increment(ptr @__profn_k, i64 -2, i32 2, i32 1)\n  \
        br label %loop\n\nexit:";
    let map = block_map(&Module::parse(&LATER.replace("exit:", edge)).unwrap());
    let block = &map.functions[0].blocks[2];
    assert_eq!((block.counter, block.instructions()), (Some(1), 0));
}

const SELECTS: &str = "define internal void @f() {
entry:
  call void @llvm.instrprof.increment(ptr @n, i64 7, i32 2, i32 0)
  call void @llvm.instrprof.value.profile(ptr @n, i64 7, i64 %size, i32 1, i32 0)
  %own = zext i1 %c to i64
  %step = zext i1 %c to i64
  call void @llvm.instrprof.increment.step(ptr @n, i64 7, i32 2, i32 1, i64 %step)
  %one = select nsz i1 %c, float %a, float %b
  %all = select <2 x i1> %d, <2 x i1> %d, <2 x i1> %e
  ret void
}
";

#[test]
fn a_record_loses_its_selects_and_gets_them_back_as_zeros() {
    let hash = 7u64 + (1 << 61);
    let lines = Vec::from_iter(SELECTS.lines());
    let expected = ([&lines[..5], &lines[7..]].concat().join("\n") + "\n")
        .replace("i64 7, i32 2", "i64 7, i32 1")
        .replace("i64 7", &format!("i64 {hash}"));
    assert_eq!(selects::uncount(SELECTS), expected);

    let profile = |hash, count, values| {
        format!(
            ":ir\nfile;f\n# Func Hash:\n{hash}\n# Num Counters:\n{count}\n# Counter Values:\n\
             {values}\n# Num Value Kinds:\n1\n\n"
        )
    };
    let (module, whole) = (Module::parse(SELECTS).unwrap(), profile(7, 2, "5\n0"));
    assert_eq!(selects::pad(&profile(hash, 1, "5"), &module), whole);
}

#[test]
fn an_unknown_terminator_is_refused() {
    let text = LATER.replace("br label %loop", "br.new label %loop");
    let error = StandIn::of(
        &Module::parse(&text).unwrap(),
        &processor("gfx942", "").unwrap(),
    )
    .err();
    assert!(error.unwrap().to_string().contains("br.new label %loop"));
}

#[test]
fn quotes_and_brackets_hide_separators() {
    assert_eq!(
        split(r#"<2 x i8> <i8 1, i8 2>, "a, (", f(b, c)"#, ",").len(),
        3
    );
    let name = "a\\b\"c é";
    assert_eq!(unquote(&quote(name.as_bytes())), name);
}

#[test]
fn the_wave_size_is_the_processors_unless_a_feature_sets_it() {
    let size = |name, features| processor(name, features).map(|found| found.wave_size);
    assert_eq!(size("gfx942", "-fma-mix-insts"), Some(64));
    assert_eq!(size("gfx1100", ""), Some(32));
    assert_eq!(size("gfx1100", "+wavefrontsize64"), Some(64));
    assert_eq!(
        size("gfx1100", "+wavefrontsize64,-wavefrontsize64"),
        Some(32)
    );
    assert_eq!(size("gfx1100", "+wavefrontsize32,+wavefrontsize64"), None);
    assert_eq!(size("", ""), None);
}

#[test]
fn use_is_taken_out_of_the_options() {
    assert_eq!(
        Job::parse("slots=4,no-promote").unwrap(),
        Job::Count("slots=4,no-promote".into())
    );
    assert_eq!(
        Job::parse("slots=4, use = a=b ").unwrap(),
        Job::Use("a=b".into())
    );
}
