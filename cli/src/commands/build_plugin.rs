//! `gpupgo build-plugin`: compiles the shim against one LLVM's headers, and links it to the passes.

mod c_api;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::llvm::{SHIM_SECTION, Version};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::toolchain::{libraries, process};

#[derive(clap::Args)]
pub struct Arguments {
    /// The llvm-config of the compiler's own toolchain, such as /opt/rocm/llvm/bin/llvm-config
    llvm_config: OsString,
}

pub fn build(Arguments { llvm_config }: &Arguments) -> Result<()> {
    let name = llvm_config.display();
    let ask = |option| -> Result<String> {
        let printed = process::capture(Command::new(llvm_config).arg(option))?;
        Ok(String::from_utf8_lossy(&printed.output).trim().to_owned())
    };
    let version = Version::parse(&ask("--version")?)
        .with_context(|| format!("{name} is not an llvm-config"))?;
    if let Some(refusal) = version.refusal() {
        bail!(refusal);
    }
    let include = PathBuf::from(ask("--includedir")?);
    ensure!(
        include.join("llvm/Passes/PassBuilder.h").exists(),
        "LLVM's headers are not in {}; install that toolchain's development package, such as \
         llvm-{}-dev or rocm-llvm-dev",
        include.display(),
        version.major,
    );

    let passes = libraries::find(libraries::PASSES)?;
    let output = passes.with_file_name(version.library());
    let directory = passes.with_file_name("");
    let staging = tempfile::tempdir_in(&directory).with_context(|| {
        let directory = directory.display();
        format!("cannot write to {directory}; run this as the user who installed gpupgo")
    })?;
    let (source, staged) = (staging.path().join("shim.cpp"), staging.path().join("so"));
    fs_err::write(&source, shim_source(&passes)?)?;

    let flags = ask("--cxxflags")?;
    let clang = Path::new(&ask("--bindir")?).join("clang++");
    // Only the toolchain's own compiler is sure to have its libc++.
    let compiler = env::var_os("CXX").filter(|name| !name.is_empty());
    let compiler = compiler.unwrap_or_else(|| match flags.contains("-stdlib=libc++") {
        true => clang.clone().into(),
        false => "c++".into(),
    });
    let without_paths = |flag: &&str| flag.starts_with('-') && !flag.starts_with("-I");
    eprintln!("gpupgo: compiling for LLVM {version}");
    // plugin/build.rs gives the same flags.
    let mut command = Command::new(compiler);
    command
        .args(["-O1", "-fPIC", "-shared", "-s", "-fno-rtti"])
        .args(["-fvisibility-inlines-hidden", "-isystem"])
        .arg(&include)
        .args(flags.split_whitespace().filter(without_paths))
        .args([
            &source,
            Path::new("-o"),
            &staged,
            Path::new("-L"),
            &directory,
        ])
        .args(["-Wl,-rpath,$ORIGIN", &format!("-l:{}", libraries::PASSES)]);
    if ask("--shared-mode")? == "static" {
        let library_dir = PathBuf::from(ask("--libdir")?);
        command.args(c_api::link_arguments(
            &library_dir,
            &passes,
            staging.path(),
        )?);
    }
    process::capture(&mut command).with_context(|| {
        format!("cannot compile the shim against {name}; CXX names the compiler")
    })?;
    fs_err::rename(&staged, &output)?;
    eprintln!(
        "gpupgo: wrote {}; `gpupgo doctor {}` tries it",
        output.display(),
        clang.display(),
    );
    Ok(())
}

fn shim_source(passes: &Path) -> Result<Vec<u8>> {
    let bytes = fs_err::read(passes)?;
    let library = ElfFile64::<LittleEndian>::parse(&bytes[..]).ok();
    let source = library.and_then(|library| library.section_by_name(SHIM_SECTION)?.data().ok());
    (source.map(<[u8]>::to_vec))
        .with_context(|| format!("{} is damaged; install gpupgo again", passes.display()))
}
