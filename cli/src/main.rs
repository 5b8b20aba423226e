fn main() -> std::process::ExitCode {
    gpupgo_cli::main()
}
