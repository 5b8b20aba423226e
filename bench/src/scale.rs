//! What counting costs on generated sources that are large: compile time, and device memory.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gpupgo_format::table::{Record, SYMBOL_PREFIX, Table};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol};
use zerocopy::FromBytes;

use crate::report::{figure, table};
use crate::selection::{Counting, Mode};
use crate::toolchain::{self, Vendor};

/// Without HIP's headers, whose parsing would hide the rest.
const PRELUDE: &str = "#define KERNEL __attribute__((global)) void\n\
    #define LANE __builtin_amdgcn_workitem_id_x()\n";

const LIBRARY_FILES: u64 = 1000;
const FUNCTIONS_IN_FILE: u64 = 100;
const COUNTERS_IN_FUNCTION: u64 = 5;

#[derive(clap::Args)]
pub struct CompileTime {
    /// An AMD GPU: stock clang cannot compile its counters for NVPTX
    #[arg(long, default_value = "gfx942")]
    arch: String,
    /// How many kernels, and how many branches in one function; then ten times as many
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..100_000))]
    count: u32,
    /// Take the fastest of this many compilations
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(clap::Args)]
pub struct Library {
    /// An AMD GPU
    #[arg(long, default_value = "gfx942")]
    arch: String,
}

/// Each has a guard, a loop and a branch in it.
fn small_kernels(count: u32) -> String {
    let kernel = |index| {
        format!(
            "KERNEL small{index}(float *out, const float *in, int n, int steps) {{
  int i = LANE;
  if (i >= n) return;
  float sum = {index};
  for (int step = 0; step < steps; step++) {{
    float value = in[step * n + i];
    if (value > 0) sum += value * in[step];
  }}
  out[i] = sum;
}}\n"
        )
    };
    (0..count).map(kernel).collect()
}

/// Branches in a row, which the optimiser cannot turn into selects.
fn branches(count: u64) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        let _ = writeln!(
            text,
            "  if (in[i + {index}] > {index}) out[i + {index}] = i;"
        );
        text
    })
}

/// One kernel, with all its branches in a loop.
fn long_kernel(count: u32) -> String {
    format!(
        "KERNEL long_one(int *out, const int *in, int n) {{\n\
         for (int i = LANE; i < n; i += 256) {{\n{}}}\n}}\n",
        branches(count.into())
    )
}

/// Compiles to a code object, and returns the processor seconds that it took.
fn compile(
    architecture: &str,
    mode: Mode,
    counting: &Counting,
    text: &str,
    image: &Path,
) -> Result<f64> {
    let vendor = Vendor::of(architecture)?;
    ensure!(vendor == Vendor::Amd, "{architecture} is not an AMD GPU");
    let source = image.with_extension("hip");
    fs_err::write(&source, [PRELUDE, text].concat())?;
    let mut clang = toolchain::device_compiler(architecture, mode, counting, &source)?;
    clang
        .args(["-nogpuinc", "-nogpulib", "-c", "-o"])
        .arg(image);
    toolchain::processor_seconds(&mut clang)
}

pub fn compile_time(arguments: &CompileTime) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (architecture, image) = (&arguments.arch, scratch.path().join("scale.hsaco"));
    let heading = [
        "Source",
        "Mode",
        "stock, s",
        "gpupgo, s",
        "over stock",
        "stock's growth",
        "gpupgo's growth",
    ];
    let mut lines = vec![heading.map(String::from).into()];
    let shapes = [
        ("kernels", small_kernels as fn(u32) -> String),
        ("branches in one kernel", long_kernel),
    ];
    for (what, generate) in shapes {
        for mode in Mode::ALL {
            let mut smaller: Option<[f64; 2]> = None;
            for count in [arguments.count, 10 * arguments.count] {
                let (text, mut fastest) = (generate(count), [f64::MAX; 2]);
                for _ in 0..arguments.rounds {
                    let rivals = [Counting::Stock, Counting::plugin("")];
                    for (fastest, counting) in fastest.iter_mut().zip(&rivals) {
                        let seconds = compile(architecture, mode, counting, &text, &image)?;
                        *fastest = fastest.min(seconds);
                    }
                }
                let [stock, ours] = fastest;
                eprintln!("{count} {what}, --{mode}: stock {stock:.2} s, gpupgo {ours:.2} s");
                let growth = |rival: usize| smaller.map(|it| figure(fastest[rival] / it[rival]));
                let mut line = vec![format!("{count} {what}"), format!("`--{mode}`")];
                line.extend([stock, ours, ours / stock].map(figure));
                line.extend([0, 1].map(|rival| growth(rival).unwrap_or_default()));
                lines.push(line);
                smaller = Some(fastest);
            }
        }
    }
    println!("## Device compile time for {architecture}, in processor seconds\n");
    println!("{}", table(&lines));
    Ok(())
}

/// Compiles one of the library's files. The others would differ only in their names.
pub fn library(arguments: &Library) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (architecture, image) = (&arguments.arch, scratch.path().join("library.hsaco"));
    let body = branches(COUNTERS_IN_FUNCTION - 1);
    let mut text = format!(
        "namespace library::detail {{\n\
         template <int File, int Index> KERNEL kernel(int *out, const int *in) {{\n\
         int i = LANE;\n{body}}}\n"
    );
    for index in 0..FUNCTIONS_IN_FILE {
        writeln!(
            text,
            "template KERNEL kernel<500, {index}>(int *, const int *);"
        )?;
    }
    text += "}\n";

    let heading = [
        "Mode",
        "Slots",
        "Counters, MB",
        "With tables and names, MB",
        "With added code, MB",
    ];
    let mut lines = vec![heading.map(String::from).into()];
    for mode in Mode::ALL {
        compile(architecture, mode, &Counting::None, &text, &image)?;
        let plain = loaded_bytes(&ElfFile64::parse(&*fs_err::read(&image)?)?);
        compile(architecture, mode, &Counting::plugin(""), &text, &image)?;
        let bytes = fs_err::read(&image)?;
        let file = ElfFile64::parse(&*bytes)?;
        let table =
            symbol_data(&file, SYMBOL_PREFIX).and_then(|it| Table::read_from_prefix(it).ok());
        let (table, _) = table.context("the plugin added no table")?;
        let records = symbol_data(&file, "__gpupgo_records_");
        let records = records.and_then(|it| <[Record]>::ref_from_bytes(it).ok());
        let records = records.context("the table has no records")?.iter();
        let counters: u64 = records.map(|it| u64::from(it.counter_count.get())).sum();
        ensure!(
            counters == FUNCTIONS_IN_FILE * COUNTERS_IN_FUNCTION,
            "the file has {counters} counters, not {COUNTERS_IN_FUNCTION} in each function"
        );
        let is_ours = |name: &str| name.starts_with("__gpupgo_") || name.starts_with(SYMBOL_PREFIX);
        let ours = file.symbols().filter(|it| it.name().is_ok_and(is_ours));
        let sizes = [
            table.slot_count.get() * table.slot_stride.get(),
            ours.map(|symbol| symbol.size()).sum(),
            loaded_bytes(&file) - plain,
        ];
        let mut line = vec![format!("`--{mode}`"), table.slot_count.to_string()];
        line.extend(sizes.map(|bytes| figure((bytes * LIBRARY_FILES) as f64 / 1e6)));
        lines.push(line);
    }
    println!(
        "## Device memory for {LIBRARY_FILES} files of {FUNCTIONS_IN_FILE} functions, \
         {COUNTERS_IN_FUNCTION} counters each, on {architecture}\n"
    );
    println!("{}", table(&lines));
    Ok(())
}

fn loaded_bytes(file: &ElfFile64<Endianness>) -> u64 {
    file.segments().map(|segment| segment.size()).sum()
}

fn symbol_data<'a>(file: &ElfFile64<'a, Endianness>, prefix: &str) -> Option<&'a [u8]> {
    let has_prefix = |name: &str| name.starts_with(prefix);
    let symbol = file.symbols().find(|it| it.name().is_ok_and(has_prefix))?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    section.data_range(symbol.address(), symbol.size()).ok()?
}
