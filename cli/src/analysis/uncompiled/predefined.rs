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

/// The usual feature-test macros, by the standard that brought them. A macro's value is the date of
/// its last change, so the standard's own date passes and fails the same comparisons.
const FEATURES: [(&str, &str); 4] = [
    ("201103", "constexpr"),
    (
        "201703",
        "deduction_guides fold_expressions if_constexpr inline_variables noexcept_function_type \
         nontype_template_args nontype_template_parameter_auto structured_bindings lib_any \
         lib_apply lib_as_const lib_bool_constant lib_byte lib_clamp lib_filesystem lib_invoke \
         lib_is_invocable lib_is_swappable lib_launder lib_logical_traits lib_memory_resource \
         lib_optional lib_string_view lib_to_chars lib_variant lib_void_t",
    ),
    (
        "202002",
        "char8_t concepts conditional_explicit consteval constexpr_dynamic_alloc constinit \
         designated_initializers impl_coroutine impl_three_way_comparison using_enum \
         lib_atomic_flag_test lib_atomic_ref lib_bit_cast lib_bitops lib_char8_t lib_concepts \
         lib_constexpr_string lib_constexpr_vector lib_coroutine lib_endian lib_format \
         lib_is_constant_evaluated lib_math_constants lib_ranges lib_remove_cvref \
         lib_source_location lib_span lib_three_way_comparison lib_type_identity",
    ),
    (
        "202302",
        "explicit_this_parameter if_consteval multidimensional_subscript static_call_operator \
         lib_byteswap lib_expected lib_to_underlying lib_unreachable",
    ),
];

/// Whether it is a feature-test macro that only some standards are known to define.
pub fn is_dated(name: &str) -> bool {
    let mut known = FEATURES.iter().flat_map(|it| it.1.split(' '));
    known.any(|it| name.strip_prefix("__cpp_") == Some(it))
}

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
        let date = standard(&unit.standard);
        assume("__cplusplus", date);
        assume("__GXX_RTTI __EXCEPTIONS", "1");
        let features = FEATURES.iter().filter(|it| it.0 <= date);
        for name in features.flat_map(|it| it.1.split(' ')) {
            assume(&format!("__cpp_{name}"), date);
        }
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
