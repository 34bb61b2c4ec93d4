//! Runs the calling test again in a process of its own.

use std::process::{Command, Stdio};

const ARGUMENT: &str = "SIMLOOP_TEST_CHILD";

/// What the parent has passed, if this process is the child.
pub fn argument() -> Option<String> {
    std::env::var(ARGUMENT).ok()
}

/// The command that runs this test with `argument`, through `launcher` and its arguments if any.
pub fn command(launcher: &[&str], argument: impl AsRef<std::ffi::OsStr>) -> Command {
    let program = std::env::current_exe().unwrap();
    let mut words = launcher.iter().map(AsRef::as_ref).chain([program.as_os_str()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(ARGUMENT, argument).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}
