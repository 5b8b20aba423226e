//! Works out from a profile, and IREE's own listing of the code, how much a dispatch did.

use std::path::Path;

use gpupgo_format::blocks::BlockMap;
use gpupgo_tests::Profile;

/// Has `iree-compile` list each function on stderr, as it is once LLVM has placed the counters.
pub const LIST: [&str; 2] = ["--print-before=instnamer", "--mlir-disable-threading"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Elements written to the dispatch's buffers.
    pub stores: u64,
    /// Multiplications made by matrix instructions.
    pub matrix_products: u64,
}

pub fn block_maps(module: &Path) -> Vec<BlockMap> {
    const START: &[u8] = b"\xffblocks\0";
    let bytes = std::fs::read(module).unwrap();
    let starts = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(START));
    let read = |start: usize| {
        let size = u64::from_le_bytes(*bytes[start + 16..].first_chunk().unwrap());
        BlockMap::parse_all(&bytes[start..][..24 + size as usize]).unwrap()
    };
    starts.flat_map(read).collect()
}

/// Each dispatch's name, how many lanes entered it, and its work, in the order of the names.
pub fn measure(
    module: &Path,
    listing: &str,
    profile: &Profile,
    wave_size: u64,
) -> Vec<(String, u64, Work)> {
    let mut dispatches = Vec::new();
    for function in block_maps(module).into_iter().flat_map(|map| map.functions) {
        let counts = function
            .block_counts(profile.counts(&function.name))
            .unwrap();
        assert!(counts.are_exact);
        let counts = counts.lanes;
        let (_, body) = listing
            .split_once(&format!(" void @{}(", function.name))
            .unwrap();
        let blocks = Vec::from_iter(body.split_once("\n}").unwrap().0.split("\n\n"));
        assert_eq!(blocks.len(), counts.len());
        let mut work = Work::default();
        for (block, lanes) in blocks.iter().zip(&counts) {
            work.stores += lanes * block.lines().filter_map(stores).sum::<u64>();
            work.matrix_products +=
                lanes * block.lines().filter_map(products).sum::<u64>() / wave_size;
        }
        dispatches.push((function.name, counts[0], work));
    }
    dispatches.sort_by(|a, b| a.0.cmp(&b.0));
    dispatches
}

/// For a line such as `store <4 x float> %v, ptr addrspace(1) %p`.
fn stores(line: &str) -> Option<u64> {
    let value = line.strip_prefix("  store ")?;
    let is_global = ["ptr addrspace(1)", "ptr addrspace(7)"]
        .iter()
        .any(|space| line.contains(space));
    let length = value
        .strip_prefix('<')
        .and_then(|vector| vector.split(' ').next()?.parse().ok());
    is_global.then_some(length.unwrap_or(1))
}

/// For a wave's call of, say, `llvm.amdgcn.mfma.f32.16x16x16f16`.
fn products(line: &str) -> Option<u64> {
    let (_, name) = line
        .split_once("@llvm.amdgcn.mfma.")
        .or(line.split_once("@llvm.amdgcn.wmma."))?;
    let sizes = name.split('.').nth(1)?.split(|c: char| !c.is_ascii_digit());
    sizes.take(3).map(|size| size.parse::<u64>().ok()).product()
}
