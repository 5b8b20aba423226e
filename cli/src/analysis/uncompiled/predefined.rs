//! The macros that a unit starts with.

use gpupgo_format::coverage::unit::{SOME_VALUE, Unit};

use super::macros::Macros;
use super::words;
use crate::side::Side;

/// Stands for the version of a compiler or a library. It is taken to be the newest.
const NEWEST: &str = "2000000000";

const FLAGS: &str = "__clang__ __llvm__ __linux__ __unix__ __x86_64__ __LP64__ __STDC_HOSTED__";
const HIP_FLAGS: &str = "__HIP__ __HIPCC__ __HIP_PLATFORM_AMD__ __AMDGPU__ __AMDGCN__";
const CUDA_FLAGS: &str = "__CUDA__ __CUDACC__";

/// Those of the command line, and the usual ones of clang and of HIP's and CUDA's headers.
pub fn macros(unit: &Unit, side: &Side) -> Macros {
    let mut macros = Macros::default();
    let mut assume = |names: &str, value: &str| {
        for name in names.split(' ') {
            macros.define(&words::of(&format!("{name} {value}")), true);
        }
    };
    assume(FLAGS, "1");
    assume("__GNUC__", "4");
    assume("__SIZEOF_INT128__", "16");
    assume("__clang_major__", NEWEST);
    if unit.language != "c" && unit.source.extension().is_none_or(|it| it != "c") {
        assume("__cplusplus", standard(&unit.standard));
    }
    let name = side.to_string();
    let language = match (side, name.strip_prefix("sm_")) {
        (Side::Host, _) => &unit.language,
        (_, Some(model)) => {
            assume("__NVPTX__", "1");
            let model = model.trim_end_matches(char::is_alphabetic);
            assume("__CUDA_ARCH__", &format!("{model}0"));
            "cuda"
        }
        (_, None) => {
            // `gfx942` is of the family `GFX9`, and so is `gfx9-4-generic`.
            let family = name
                .split_once('-')
                .map_or(&name[..name.len() - 2], |it| it.0);
            let (model, family) = (name.replace('-', "_"), family.to_uppercase());
            assume(
                &format!("__HIP_DEVICE_COMPILE__ __{model}__ __{family}__"),
                "1",
            );
            "hip"
        }
    };
    match language {
        "hip" => {
            assume(HIP_FLAGS, "1");
            assume("HIP_VERSION HIP_VERSION_MAJOR", NEWEST);
        }
        "cuda" => {
            assume(CUDA_FLAGS, "1");
            assume("CUDA_VERSION CUDART_VERSION", NEWEST);
        }
        _ => {}
    }
    for typed in &unit.macros {
        match typed.split_once('=') {
            // All that is known is that it is defined.
            Some((name, SOME_VALUE)) => macros.define(&words::of(&format!("{name} {name}")), true),
            Some((name, value)) => macros.define(&words::of(&format!("{name} {value}")), false),
            None => macros.undefine(typed),
        }
    }
    macros
}

fn standard(name: &str) -> &'static str {
    match name.rsplit("++").next().unwrap_or_default() {
        "98" | "03" => "199711",
        "11" | "0x" => "201103",
        "14" | "1y" => "201402",
        "20" | "2a" => "202002",
        "23" | "2b" => "202302",
        "26" | "2c" => "202400",
        _ => "201703",
    }
}
