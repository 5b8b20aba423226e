//! Reads the `.kpack` archives into which ROCm's packaging moves a binary's GPU code.
//!
//! An archive is its magic, a 32-bit version and the 64-bit offset of an index in MessagePack. The
//! binary keeps a section, in MessagePack too, with its name in that index and the archives' paths.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::UNPACKED_LIMIT;
use serde::Deserialize;

pub const MAGIC: &[u8] = b"KPAK";
pub const SECTION: &str = ".rocm_kpack_ref";

/// Stands for any architecture in an archive's name.
const WILDCARD: &str = "@GFXARCH@";

#[derive(Deserialize)]
struct Reference {
    kernel_name: String,
    kpack_search_paths: Vec<String>,
}

#[derive(Deserialize)]
struct Index {
    /// By binary, then by architecture. A binary's bundles are `<name>#0`, `<name>#1` and so on.
    toc: BTreeMap<String, BTreeMap<String, Entry>>,
    compression_scheme: String,
    #[serde(default)]
    blobs: Vec<Extent>,
    #[serde(default)]
    zstd_offset: usize,
}

#[derive(Deserialize)]
struct Entry {
    ordinal: usize,
}

#[derive(Deserialize)]
struct Extent {
    offset: usize,
    size: usize,
}

/// The code objects of `binary`, whose section holds `reference`.
pub fn images_moved_from(binary: &Path, reference: &[u8]) -> Result<Vec<Vec<u8>>> {
    let reference: Reference =
        rmp_serde::from_slice(reference).with_context(|| format!("{SECTION} is damaged"))?;
    let patterns = search_path(&fs_err::canonicalize(binary)?, &reference);
    let archives: BTreeSet<_> = patterns.iter().flat_map(|path| matches(path)).collect();
    let mut found = Vec::new();
    for archive in archives {
        let images = images(&fs_err::read(&archive)?, Some(&reference.kernel_name));
        found.extend(images.with_context(|| archive.display().to_string())?);
    }
    let patterns: Vec<_> = patterns.iter().map(|path| path.to_string_lossy()).collect();
    ensure!(
        !found.is_empty(),
        "it was moved to a .kpack archive, and {} is not in {}; put the archive there, or name it \
         in ROCM_KPACK_PATH",
        reference.kernel_name,
        patterns.join(" or "),
    );
    Ok(found)
}

/// Where HIP would look.
fn search_path(binary: &Path, reference: &Reference) -> Vec<PathBuf> {
    let listed = |variable| {
        let list = env::var_os(variable).filter(|list| !list.is_empty())?;
        Some(env::split_paths(&list).collect::<Vec<_>>())
    };
    listed("ROCM_KPACK_PATH").unwrap_or_else(|| {
        let own = reference.kpack_search_paths.iter();
        let mut paths = listed("ROCM_KPACK_PATH_PREFIX").unwrap_or_default();
        paths.extend(own.map(|path| binary.with_file_name(path)));
        paths
    })
}

fn matches(pattern: &Path) -> Vec<PathBuf> {
    let name = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
    let wanted = name(pattern).unwrap_or_default();
    let Some((before, after)) = wanted.split_once(WILDCARD) else {
        return Vec::from_iter(pattern.is_file().then(|| pattern.to_owned()));
    };
    let entries = pattern.with_file_name(".").read_dir().into_iter().flatten();
    entries
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| name(path).is_some_and(|n| n.starts_with(before) && n.ends_with(after)))
        .collect()
}

/// The code objects of one binary in `archive`, or of all.
pub fn images(archive: &[u8], binary: Option<&str>) -> Result<Vec<Vec<u8>>> {
    const CUT: &str = "the .kpack archive is cut short";
    let mut header = archive
        .strip_prefix(MAGIC)
        .context("not a .kpack archive")?;
    let version = u32::from_le_bytes(take(&mut header).context(CUT)?);
    ensure!(version == 1, "the .kpack version is {version}, not 1");
    let offset = u64::from_le_bytes(take(&mut header).context(CUT)?);
    let index: Index = rmp_serde::from_slice(archive.get(offset as usize..).context(CUT)?)
        .context("the .kpack index is damaged")?;

    let (pieces, is_compressed) = match &*index.compression_scheme {
        "none" => (blobs(archive, &index.blobs), false),
        "zstd-per-kernel" => (archive.get(index.zstd_offset..).and_then(frames), true),
        other => bail!("the .kpack compression {other} is not known"),
    };
    let pieces = pieces.context(CUT)?;
    let is_wanted = |key: &str| {
        binary.is_none_or(|name| key == name || key.rsplit_once('#').is_some_and(|k| k.0 == name))
    };
    let wanted = index.toc.iter().filter(|(key, _)| is_wanted(key));
    let mut images = Vec::new();
    for entry in wanted.flat_map(|(_, targets)| targets.values()) {
        let piece = *pieces.get(entry.ordinal).context(CUT)?;
        let mut image = Vec::new();
        if is_compressed {
            let decoder = ruzstd::decoding::StreamingDecoder::new(piece)?;
            decoder.take(UNPACKED_LIMIT).read_to_end(&mut image)?;
        } else {
            image.extend(piece);
        }
        images.push(image);
    }
    Ok(images)
}

fn blobs<'a>(archive: &'a [u8], extents: &[Extent]) -> Option<Vec<&'a [u8]>> {
    let blob = |extent: &Extent| archive.get(extent.offset..)?.get(..extent.size);
    extents.iter().map(blob).collect()
}

/// A 32-bit count, then for each frame a 32-bit size and its bytes.
fn frames(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let count = u32::from_le_bytes(take(&mut bytes)?);
    let frame = |_| {
        let size = u32::from_le_bytes(take(&mut bytes)?);
        bytes.split_off(..size as usize)
    };
    (0..count).map(frame).collect()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
