//! The `simloop` program.

fn main() -> std::process::ExitCode {
    bevy_simloop::cli::Program::simloop().main()
}
