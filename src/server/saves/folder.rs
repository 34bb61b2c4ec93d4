//! The folder of saves, and the names that stay inside it.

use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use unicode_ident::is_xid_continue;

use crate::InputError;

const EXTENSION: &str = ".simsave";
const AUTOSAVE: &str = "autosave-";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug)]
pub(in crate::server) struct Folder(PathBuf);

#[derive(Serialize, Debug)]
pub(in crate::server) struct Entry {
    pub(super) name: String,
    bytes: u64,
    age_s: f64,
}

/// Refuses a name that could mean anything but one plain file of the folder, on any system.
pub(super) fn check_name(name: &str) -> Result<(), InputError> {
    // Many scripts need marks that are neither letters nor digits.
    let plain = |it: char| it.is_alphanumeric() || is_xid_continue(it) || " -_.".contains(it);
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

    pub(super) fn make(&self) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{EXTENSION}"))
    }

    /// The saves, newest first.
    pub(in crate::server) fn list(&self) -> io::Result<Vec<Entry>> {
        let files = match std::fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let now = SystemTime::now();
        let entry = |file: std::fs::DirEntry| {
            let name = file.file_name().to_str()?.strip_suffix(EXTENSION)?.to_owned();
            let facts = file.metadata().ok()?;
            let age = now.duration_since(facts.modified().ok()?).unwrap_or_default();
            Some(Entry { name, bytes: facts.len(), age_s: age.as_secs_f64() })
        };
        let mut entries: Vec<Entry> = files.flatten().filter_map(entry).collect();
        entries.sort_by(|a, b| a.age_s.total_cmp(&b.age_s).then_with(|| b.name.cmp(&a.name)));
        Ok(entries)
    }

    /// The numbers of the autosaves, rising.
    pub(super) fn autosaves(&self) -> io::Result<Vec<u64>> {
        let mut numbers: Vec<u64> =
            self.list()?.iter().filter_map(|entry| autosave_number(&entry.name)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }
}
