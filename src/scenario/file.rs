//! Reading users' text files, and errors that point into them.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const LARGEST_FILE: u64 = 64 << 20;
/// How much of a long line is shown on each side of the error.
const SHOWN_CHARS: usize = 60;

/// Something wrong with a file. It prints as `file:line: cause`, and with `{:#}` also shows that
/// line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    file: PathBuf,
    line: Option<usize>,
    cause: String,
    excerpt: Option<String>,
}

impl FileError {
    /// An error about a whole file.
    pub fn new(file: impl Into<PathBuf>, cause: impl Display) -> Self {
        Self { file: file.into(), line: None, cause: cause.to_string(), excerpt: None }
    }

    /// Points at `line` of `text`, counted from 1, and at a `column` in characters from 0.
    #[must_use]
    pub fn at(self, text: &str, line: usize, column: Option<usize>) -> Self {
        let skipped = column.unwrap_or(0).saturating_sub(SHOWN_CHARS);
        let row = text.lines().nth(line.saturating_sub(1));
        // A NUL would show as a blank, and the parser's complaint make no sense.
        let cause = match row {
            Some(row) if row.contains('\0') => {
                "it has a NUL; if it is in UTF-16, save it as UTF-8".to_owned()
            }
            _ => self.cause,
        };
        let excerpt = row.map(|row| {
            let shown = row.chars().skip(skipped).take(2 * SHOWN_CHARS);
            let shown: String =
                shown.map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
            match column {
                Some(column) => {
                    format!("{line:>5} | {shown}\n      | {:1$}^", "", column - skipped)
                }
                None => format!("{line:>5} | {shown}"),
            }
        });
        Self { line: Some(line), cause, excerpt, ..self }
    }

    /// The file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.cause)?;
        match &self.excerpt {
            Some(excerpt) if f.alternate() => write!(f, "\n{excerpt}"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for FileError {}

/// Reads a UTF-8 file of at most 64 MiB, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let too_large = || FileError::new(path, "the file is past the limit of 64 MiB");
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::InvalidData => {
            FileError::new(path, "its encoding is not UTF-8; save it as that")
        }
        _ => FileError::new(path, error),
    };
    let file = File::open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.len() > LARGEST_FILE {
        return Err(too_large());
    }
    // A pipe has no length to go by.
    let text = io::read_to_string(file.take(LARGEST_FILE + 1)).map_err(failed)?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(too_large());
    }
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}
