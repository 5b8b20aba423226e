//! An LLVM that is linked statically, as ROCm's is. It has no C API.

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compilers::script;
use crate::install;

#[test]
fn it_is_served_from_its_first_use_as_well_as_a_shared_one() {
    let scratch = Scratch::new("cli-static-llvm");
    let config = tools::setting("LLVM_CONFIG");
    let ask = |words: &str| {
        Invocation::new(&config)
            .args(words.split(' '))
            .succeed()
            .stdout
    };
    let libraries = ask("--libdir").trim().to_owned();
    let opt = scratch.path("opt");
    Invocation::new(tools::newest_llvm("clang++"))
        .args(ask("--cxxflags").split_whitespace())
        .arg(tools::program("cli/static_opt.cpp"))
        .args(["-w", "-fuse-ld=lld", "-rdynamic", "-o"])
        .arg(&opt)
        .args(ask("--link-static --libfiles passes plugins irreader native").split_whitespace())
        .args(["-L", &libraries, &format!("-Wl,-rpath,{libraries}")])
        .args(["-l:libz.so.1", "-l:libzstd.so.1"])
        .succeed();

    install(&scratch.path("prefix"));
    let plugin = scratch.path("prefix/lib/libgpupgo.so");
    // This adds the target's data layout.
    let input = scratch.path("in.ll");
    let shared = Invocation::new(tools::newest_llvm("opt")).arg("-S");
    (shared.clone().args(["-mtriple=amdgcn-amd-amdhsa", "-o"]))
        .args([&input, &tools::root().join("lit/pipeline/Inputs/kernel.ll")])
        .succeed();
    let count = Invocation::new(opt).arg(&plugin);
    let count = count.arg("pgo-instr-gen,gpupgo").arg(&input);
    let count = count.env("XDG_CACHE_HOME", scratch.path("cache"));
    script(&scratch, "llvm-config", &format!("exec {config} $1"));
    let expected = (shared.args(["-passes=pgo-instr-gen,gpupgo", "-load-pass-plugin"]))
        .args([tools::product("libgpupgo.so"), input])
        .succeed();
    assert!(expected.stdout.contains("atomicrmw add"), "{expected}");
    count.succeed().assert_prints_as(&expected);
}
