//! The least that runs a kernel: a compiler, a loader and an address space.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::{env, fs};

use gpupgo_isa::{AddressSpace, Code, Dispatch, Fault, Processor, Region, Stats};
use object::{Object, ObjectSegment, ObjectSymbol};

const CODE: u64 = 0x7100_0000_0000;
/// A kernel's one buffer, which is also its argument segment.
pub const DATA: u64 = 0x7200_0000_0000;

fn llvm_bin() -> PathBuf {
    let from_file = || {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/toolchain.env");
        fs::read_to_string(file)
            .ok()?
            .lines()
            .find_map(|line| line.strip_prefix("LLVM_BIN=").map(str::to_owned))
    };
    env::var("LLVM_BIN")
        .ok()
        .or_else(from_file)
        .expect("LLVM_BIN is not set: run `make setup`")
        .into()
}

/// Builds `source`, in the language that `extension` names, and returns the directory that holds the result, `out`.
pub fn clang(source: &str, extension: &str, flags: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let input = format!("in.{extension}");
    fs::write(directory.path().join(&input), source).unwrap();
    let mut clang = Command::new(llvm_bin().join("clang"));
    clang
        .current_dir(&directory)
        .args(flags.split_whitespace())
        .args([&input, "-o", "out"]);
    let output = clang.output().expect("clang runs");
    assert!(
        output.status.success(),
        "{clang:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    directory
}

struct Memory<'a> {
    image: &'a [u8],
    data: &'a [Cell<u32>],
}

// SAFETY: both slices outlive the dispatch. Only the cells are written, and the allocator aligns them to 8 bytes.
unsafe impl AddressSpace for Memory<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let regions = [
            (CODE, self.image.len(), self.image.as_ptr()),
            (DATA, self.data.len() * 4, self.data.as_ptr().cast()),
        ];
        let (start, len, host) = regions
            .into_iter()
            .find(|&(start, len, _)| address.wrapping_sub(start) < len as u64)?;
        Some(Region {
            start,
            len: len as u64,
            host: host.cast_mut(),
            writable: start == DATA,
            keep_alive: None,
        })
    }
}

pub struct Program {
    file: Vec<u8>,
    image: Vec<u8>,
    code: Code,
    pub cooperative: bool,
    pub cancel: AtomicBool,
}

impl Program {
    /// `target` is a processor, then any flags.
    pub fn build(target: &str, source: &str, extension: &str) -> Self {
        let directory = clang(
            source,
            extension,
            &format!("--target=amdgcn-amd-amdhsa -nogpulib -mcpu={target}"),
        );
        let file = fs::read(directory.path().join("out")).unwrap();
        let mut image = Vec::new();
        for segment in object::File::parse(&*file).unwrap().segments() {
            image.resize(segment.address() as usize, 0);
            image.extend(segment.data().unwrap());
        }
        let processor = Processor::new(target.split(' ').next().unwrap()).unwrap();
        let code = Code::new(&processor, CODE, image.len() as u64);
        Self {
            file,
            image,
            code,
            cooperative: false,
            cancel: AtomicBool::new(false),
        }
    }

    pub fn run(
        &self,
        kernel: &str,
        grid: [u32; 3],
        workgroup: [u32; 3],
        data: &mut [u32],
    ) -> Result<Stats, Fault> {
        let file = object::File::parse(&*self.file).unwrap();
        let descriptor = file
            .symbol_by_name(&format!("{kernel}.kd"))
            .expect("the kernel exists")
            .address();
        let field = |index: usize| {
            u32::from_le_bytes(self.image[descriptor as usize..].as_chunks().0[index])
        };
        let uses_dynamic_stack = field(14) >> 11 & 1;
        let dispatch = Dispatch {
            descriptor: CODE + descriptor,
            kernarg: DATA,
            packet: 0,
            queue: 0,
            id: 0,
            grid,
            workgroup,
            group_segment_size: field(0),
            private_segment_size: field(1) + uses_dynamic_stack * 4096,
            cooperative: self.cooperative,
            cancel: &self.cancel,
        };
        self.code.run(
            &Memory {
                image: &self.image,
                data: Cell::from_mut(data).as_slice_of_cells(),
            },
            &dispatch,
        )
    }
}

/// A buffer for a kernel whose one argument points to `words`. They start at index 2, after that pointer.
pub fn with_argument(words: impl IntoIterator<Item = u32>) -> Vec<u32> {
    [DATA as u32 + 8, (DATA >> 32) as u32]
        .into_iter()
        .chain(words)
        .collect()
}
