//! Turns the files of a compile into ones that a report can show.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use gpupgo_format::binaries;

use super::comgr::{File, Kind};

const BUILT_IN: &CStr = c"hiprtc_runtime.h";

/// How the text starts that `hiprtcAddNameExpression` appends to the source.
const APPENDED: &[u8] = b"\n static __device__ const void* __amdgcn_name_expr_";

/// What comgr is given in place of the program's files.
pub struct Stored {
    pub files: Vec<File>,
    pub options: Vec<CString>,
}

/// The headers are stored together and apart from the source, as comgr lays them out. So sources
/// that are given the same headers share their lines in a report.
pub fn store(list: &Path, given: Vec<File>) -> io::Result<Stored> {
    let (mut files, mut headers) = (Vec::new(), BTreeMap::new());
    for mut file in given {
        match file.kind {
            Kind::Header if *file.name == *BUILT_IN => file.text = as_system_header(&file.text),
            Kind::Header => {
                headers.insert(relative(&file.name), file.text);
                continue;
            }
            Kind::Source => file.text = including_stored(list, &file)?,
            _ => {}
        }
        files.push(file);
    }
    let mut options = Vec::new();
    if !headers.is_empty() {
        let directory = binaries::add_sources(list, &headers)?;
        let option = [b"-I", directory.as_os_str().as_bytes()].concat();
        options.push(CString::new(option)?);
    }
    Ok(Stored { files, options })
}

/// Stores the source, and gives one that includes it.
fn including_stored(list: &Path, source: &File) -> io::Result<Vec<u8>> {
    let end = memchr::memmem::find(&source.text, APPENDED);
    let (own, appended) = source.text.split_at(end.unwrap_or(source.text.len()));
    let name = relative(&source.name);
    let path = binaries::add_sources(list, &[(name.clone(), own.to_vec())].into())?.join(name);
    let path = path.as_os_str().as_bytes();
    let [open, close] = if path.contains(&b'"') {
        *b"<>"
    } else {
        *b"\"\""
    };
    Ok([b"#include ", &[open][..], path, &[close, b'\n'], appended].concat())
}

/// A name that stays inside the directory that it is joined to.
fn relative(name: &CStr) -> PathBuf {
    let parts = Path::new(OsStr::from_bytes(name.to_bytes())).components();
    (parts.filter(|part| matches!(part, Component::Normal(_)))).collect()
}

/// Clang counts no system header. The line markers that the preprocessor left would undo that.
fn as_system_header(text: &[u8]) -> Vec<u8> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let kept = lines.filter(|line| !matches!(line, [b'#', b' ', b'0'..=b'9', ..]));
    let first = &b"#pragma clang system_header\n"[..];
    [first].into_iter().chain(kept).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_store() {
        assert_eq!(relative(c"/src/../k.hip"), Path::new("src/k.hip"));
        assert_eq!(relative(c"./a b.h"), Path::new("a b.h"));
    }
}
