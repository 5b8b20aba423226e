//! An example and not a binary, since `cargo install --git` takes only one package with binaries.

fn main() -> std::process::ExitCode {
    gpupgo_bench::main()
}
