//! How a command fails: a message, and the exit status that goes with it.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::scenario::FileError;

#[derive(Debug)]
pub(super) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// An expectation or a check has failed.
    pub(super) fn check(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// The input or the usage is wrong.
    pub(super) fn input(message: impl Display) -> Self {
        Self { status: 2, message: format!("{message:#}") }
    }

    pub(super) fn report(self) -> ExitCode {
        // If standard error cannot be written either, the exit status alone reports the failure.
        let _ = writeln!(io::stderr(), "error: {}", self.message);
        ExitCode::from(self.status)
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::input(error)
    }
}

/// Prints a result. A reader that has left early, as `head` does, is no failure.
pub(super) fn print(result: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::input(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}
