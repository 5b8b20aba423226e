//! What the targets that go through `gpupgo report` share.

/// A thin archive and a reference to a kpack name other files, which are not the fuzzer's to open.
const NAMES_FILES: [&[u8]; 2] = [b"!<thin>", b"kpack_ref"];

pub fn read(file: &[u8]) {
    let holds = |mark: &[u8]| file.windows(mark.len()).any(|window| window == mark);
    if !NAMES_FILES.into_iter().any(holds) {
        gpupgo_cli::holds_gpu_code(file);
    }
}

/// Keeps the fuzzer on one kind of file.
pub fn read_with_magic(file: &[u8], offset: usize, magic: &[u8]) {
    if let Some(rest) = file.get(offset + magic.len()..) {
        read(&[&file[..offset], magic, rest].concat());
    }
}
