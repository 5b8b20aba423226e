//! What goes into `llvm-profdata merge`, and what must be done to its result.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A file for `--input-files`, since a large job's paths do not fit on a command line.
pub fn input_list(inputs: &[impl AsRef<Path>]) -> io::Result<NamedTempFile> {
    let mut list = NamedTempFile::new()?;
    for input in inputs {
        // With a weight first, a comma in the path is not taken for the end of one.
        let path = input.as_ref().as_os_str().as_encoded_bytes();
        list.write_all(&[b"1,", path, b"\n"].concat())?;
    }
    Ok(list)
}

/// Lets LLVM 19 to 21 read a merged profile of IR counters. LLVM 22 writes indexed format 13, which
/// they refuse. It differs from 12 only in the hashes of clang's front end, which these lack.
pub fn open_to_older_compilers(profile: &Path) -> io::Result<()> {
    const VERSION_OFFSET: u64 = 8;
    let file = File::options().read(true).write(true).open(profile)?;
    let mut version = [0; 4];
    file.read_exact_at(&mut version, VERSION_OFFSET)?;
    if u32::from_le_bytes(version) == 13 {
        file.write_all_at(&12u32.to_le_bytes(), VERSION_OFFSET)?;
    }
    Ok(())
}
