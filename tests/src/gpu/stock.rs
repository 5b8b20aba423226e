//! Stock clang as an oracle on NVPTX.
//!
//! Its increments work there, and its records cannot be emitted. So its optimised IR is edited as
//! text: the records, counters and names become one array that holds a raw profile, which
//! `stock_counters_cuda.h` writes out. No instruction changes but for its counter's address.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Kit, Recipe, nvidia};
use crate::build::Mode;
use crate::process::Invocation;
use crate::scratch::read_text;
use crate::tools;

/// The length of the array.
const WORDS: usize = 1 << 14;

const RAW_MAGIC: u64 = 0xff6c_7072_6f66_7281;

/// Whether profiles have version 11, with three more words in the header and one more in a record.
fn has_uniform_counters() -> bool {
    tools::llvm_major() >= 23
}

/// Compiles each source to an object file.
pub fn objects(recipe: &Recipe, mode: Mode, kit: &Kit, name: &str) -> Vec<PathBuf> {
    let compile = |(index, source): (usize, &PathBuf)| {
        let file = |ending| kit.work(&format!("{name}.{index}.{ending}"));
        let clang = nvidia::compiler(recipe, &kit.arch)
            .args(["-xcuda", "-include", "stock_counters_cuda.h"])
            .arg(format!("-DSTOCK_WORDS={WORDS}"))
            .arg(format!("-DSTOCK_ARCH=\"{}\"", kit.arch))
            .arg(source);
        let ir = device_ir(clang.clone(), mode, &file("ll"));
        fs::write(file("edited.ll"), embed_profile(&ir)).expect("writable directory");
        Invocation::new(tools::llvm("llc"))
            .arg(format!("-mcpu={}", kit.arch))
            .arg(format!("-mattr={}", ptx_feature(&ir)))
            .arg("-o")
            .args([file("ptx"), file("edited.ll")])
            .succeed();
        nvidia::assemble(&file("ptx"), &kit.arch, &file("cubin"));
        nvidia::pack(&file("cubin"), &kit.arch, &[], &file("fatbin"));
        clang
            .args([
                "--cuda-host-only",
                "-Xclang=-fcuda-include-gpubinary",
                "-Xclang",
            ])
            .arg(file("fatbin"))
            .args(["-c", "-o"])
            .arg(file("o"))
            .succeed();
        file("o")
    };
    recipe.sources.iter().enumerate().map(compile).collect()
}

fn device_ir(clang: Invocation, mode: Mode, output: &Path) -> String {
    clang
        .args(nvidia::front_end_flags(mode))
        .args(["-Xclang=-fprofile-update=atomic", "-mllvm=-disable-vp"])
        .args(has_uniform_counters().then_some("-mllvm=-offload-pgo-sampling=0"))
        .args(["--cuda-device-only", "-emit-llvm", "-S", "-o"])
        .arg(output)
        .succeed();
    read_text(output)
}

fn ptx_feature(ir: &str) -> &str {
    let from = &ir[ir.find("+ptx").expect("functions name their PTX version")..];
    from.split([',', '"']).next().unwrap_or(from)
}

/// The name of a global, such as `@x` or `@"a b"`, at the start of `text`.
fn symbol(text: &str) -> &str {
    let length = match text.strip_prefix("@\"") {
        Some(quoted) => quoted.find('"').map(|end| end + 3),
        None => text.find([' ', ',', ')', '(', '\n']),
    };
    &text[..length.unwrap_or(text.len())]
}

fn defines(line: &str, prefix: &str) -> bool {
    let name = line.strip_prefix(['@', '$']);
    name.is_some_and(|name| name.trim_start_matches('"').starts_with(prefix))
}

/// The number that follows the first `marker`.
fn number_after(text: &str, marker: &str) -> u64 {
    let rest = text.split_once(marker).map_or("", |(_, rest)| rest);
    let number = rest
        .split([' ', ','])
        .next()
        .and_then(|n| n.parse::<i64>().ok());
    number.unwrap_or_else(|| panic!("no number after `{marker}` in {text}")) as u64
}

/// The bytes of a `c"..."` constant.
fn string_in(line: &str) -> Vec<u8> {
    let text = line.split('"').nth(1).expect("the line has a string");
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let [first, others @ ..] = rest {
        let (byte, length) = match (first, others) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [high, low, ..]) => {
                let digit = |digit: &u8| char::from(*digit).to_digit(16).expect("hexadecimal");
                ((digit(high) * 16 + digit(low)) as u8, 3)
            }
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

/// The array's words, and the index in it of each function's counters.
fn raw_profile(ir: &str) -> (Vec<u64>, HashMap<&str, usize>) {
    let globals = |prefix| (ir.lines()).filter(move |l| l.starts_with('@') && defines(l, prefix));
    let sizes: HashMap<_, _> = globals("__profc_")
        .map(|line| (symbol(line), number_after(line, " global [")))
        .collect();
    let records: Vec<_> = globals("__profd_").collect();
    let newer = usize::from(has_uniform_counters());
    let (first_record, record_words) = (1 + 16 + 3 * newer, 8 + newer);
    let first_counter = first_record + records.len() * record_words;

    let (mut words, mut places) = (vec![0; first_record], HashMap::new());
    let mut next_counter = first_counter;
    for line in &records {
        let fields = line.split_once("} { ").expect("a record has fields").1;
        let counters = symbol(&fields[fields.find('@').expect("a record has counters")..]);
        let (name, hash) = (number_after(fields, "i64 "), number_after(fields, ", i64 "));
        let distance = 8 * (next_counter - words.len()) as u64;
        words.extend([name, hash, distance]);
        words.resize(words.len() + 3 + newer, 0);
        words.extend([sizes[counters], 0]);
        places.insert(counters, next_counter);
        next_counter += sizes[counters] as usize;
    }
    words.resize(next_counter, 0);

    let mut names = string_in(globals("__llvm_prf_nm").next().expect("there are names"));
    let version = globals("__llvm_profile_raw_version").next();
    let header = &mut words[1..];
    header[0] = RAW_MAGIC;
    header[1] = version.map_or(10 + newer as u64, |line| {
        number_after(line, "constant i64 ")
    });
    header[3] = records.len() as u64;
    header[5] = (next_counter - first_counter) as u64;
    header[9 + 3 * newer] = names.len() as u64;
    header[10 + 3 * newer] = 8 * (first_counter - first_record) as u64;
    header[15 + 3 * newer] = 2;
    names.resize(names.len().next_multiple_of(8), 0);
    words.extend(names.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    words[0] = 8 * (words.len() as u64 - 1);
    assert!(words.len() <= WORDS, "the profile outgrows its array");
    words.resize(WORDS, 0);
    (words, places)
}

/// Whether the line defines or does something that only stock clang's own collector would need.
fn is_dropped(line: &str) -> bool {
    let dropped = [
        "__prof",
        "__llvm_",
        "__covrec_",
        "llvm.used",
        "llvm.compiler.used",
    ];
    let is_alias_for_record = line.starts_with('@') && symbol(line).ends_with(".local");
    let is_needed = defines(line, "__llvm_profile_instrument_gpu");
    let notes_wave_size = line.starts_with("  store i16 ") && line.contains("__profd_");
    let registers = line.contains("call void @__llvm_profile_register_")
        || defines(line, "llvm.global_ctors") && line.contains("@__llvm_profile_init");
    is_alias_for_record
        || notes_wave_size
        || registers
        || !is_needed && dropped.iter().any(|prefix| defines(line, prefix))
}

fn embed_profile(ir: &str) -> String {
    let (words, places) = raw_profile(ir);
    let is_array = |line: &&str| line.starts_with('@') && symbol(line).contains("stock_profile");
    let array = symbol(ir.lines().find(is_array).expect("the header was included"));
    let mut edited = String::new();
    for line in ir.lines() {
        if is_array(&line) {
            let items = Vec::from_iter(words.iter().map(|word| format!("i64 {word}"))).join(",");
            edited += &line.replace("zeroinitializer", &format!("[{items}]"));
        } else if !is_dropped(line) {
            let mut rest = line;
            while let Some(start) = rest.find('@') {
                let name = symbol(&rest[start..]);
                edited += &rest[..start];
                // The helper ignores these.
                let is_uniform = defines(name, "__llvm_prf_unifcnt");
                let place = places.get(name).or(is_uniform.then_some(&0));
                edited += &place.map_or(name.to_owned(), |index| {
                    let base = format!("addrspacecast (ptr addrspace(1) {array} to ptr)");
                    format!("getelementptr (i64, ptr {base}, i64 {index})")
                });
                rest = &rest[start + name.len()..];
            }
            edited += rest;
        }
        edited.push('\n');
    }
    edited
}
