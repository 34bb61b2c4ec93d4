//! The folder of saves, and the names that stay inside it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use unicode_ident::is_xid_continue;

use crate::InputError;
use crate::runtime::save::disk::replace_file;

const EXTENSION: &str = ".simsave";
const AUTOSAVE: &str = "autosave-";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug)]
pub(in crate::server) struct Folder(PathBuf);

/// A file of the folder. It compares unequal once the file has been written again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SaveFile {
    pub(super) name: String,
    pub(super) bytes: u64,
    pub(super) modified: SystemTime,
}

/// Refuses a name that could mean anything but one plain file of the folder, on any system.
pub(super) fn check_name(name: &str) -> Result<(), InputError> {
    // Many scripts need marks that are neither letters nor digits.
    let plain = |letter: char| {
        letter.is_alphanumeric() || is_xid_continue(letter) || " -_.".contains(letter)
    };
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    let numbered = stem.strip_suffix(char::is_numeric);
    let cause = if name.is_empty() {
        "a save needs a name".to_owned()
    } else if name.len() > LONGEST_NAME {
        format!("it is past the limit of {LONGEST_NAME} bytes")
    } else if !name.chars().all(plain) || name.starts_with(['.', ' ']) {
        "a save's name has letters, digits, blanks, `-`, `_` and `.`, and starts with no dot or blank"
            .to_owned()
    } else if matches!(&*stem, "con" | "prn" | "aux" | "nul")
        || matches!(numbered, Some("com" | "lpt"))
    {
        format!("`{name}` names a device on Windows")
    } else {
        return Ok(());
    };
    Err(InputError::new(cause).under("name"))
}

pub(super) fn autosave_name(number: u64) -> String {
    format!("{AUTOSAVE}{number:06}")
}

/// The number in `name`, if that is exactly what an autosave is called.
pub(super) fn autosave_number(name: &str) -> Option<u64> {
    name.strip_prefix(AUTOSAVE)?.parse().ok().filter(|&number| autosave_name(number) == name)
}

impl Folder {
    pub(in crate::server) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(super) fn root(&self) -> &Path {
        &self.0
    }

    /// Writes the save `name`. The folder is made first, since it may have been deleted.
    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> Result<(), String> {
        let path = self.path(name);
        let written = self.make().and_then(|()| replace_file(&path, &|file| file.write_all(bytes)));
        written.map_err(|error| format!("{} cannot be written: {error}", path.display()))?;
        tracing::info!("saved {}", path.display());
        Ok(())
    }

    pub(super) fn make(&self) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{EXTENSION}"))
    }

    /// The names that are taken, whether by a save or by anything else that is called like one.
    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let files = match std::fs::read_dir(&self.0) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
            files => files?,
        };
        let name = |file: std::fs::DirEntry| {
            Some(file.file_name().to_str()?.strip_suffix(EXTENSION)?.to_owned())
        };
        files.filter_map(|file| file.map(name).transpose()).collect()
    }

    /// The saves, newest first. A link counts as the file that it leads to.
    pub(super) fn list(&self) -> io::Result<Vec<SaveFile>> {
        let file = |name: String| {
            let metadata = self.path(&name).metadata().ok().filter(std::fs::Metadata::is_file)?;
            Some(SaveFile { name, bytes: metadata.len(), modified: metadata.modified().ok()? })
        };
        let mut files: Vec<SaveFile> = self.names()?.into_iter().filter_map(file).collect();
        files.sort_by(|a, b| (b.modified, &b.name).cmp(&(a.modified, &a.name)));
        Ok(files)
    }

    /// The numbers of the autosaves, rising.
    pub(super) fn autosaves(&self) -> io::Result<Vec<u64>> {
        let mut numbers: Vec<u64> =
            self.names()?.iter().filter_map(|name| autosave_number(name)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The number after the highest in the folder. It is never guessed, since a wrong guess would
    /// replace an autosave.
    pub(super) fn next_autosave(&self) -> Result<u64, String> {
        let folder = self.0.display();
        let taken =
            self.autosaves().map_err(|error| format!("{folder} cannot be read: {error}"))?;
        let next = taken.last().map_or(Some(1), |highest| highest.checked_add(1));
        next.ok_or_else(|| format!("{folder} has an autosave with the highest possible number"))
    }
}
