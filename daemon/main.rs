fn main() -> std::process::ExitCode {
    stablehand::cli::main()
}
