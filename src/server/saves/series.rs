//! The autosaves of one world, which are the only files that rotation deletes.
//!
//! A start, a load and a reset each begin a new series, and leave the files of the last for good. A
//! file is known by its contents as well as its name, so one that has been replaced is left too.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::folder::{Folder, autosave_name};
use crate::runtime::save::disk::replace_file;

/// The file in the folder that lists the series for the next start. Losing it loses no save.
const LIST: &str = ".autosaves.json";

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
struct Autosave {
    number: u64,
    digest: u64,
}

impl Autosave {
    fn read(folder: &Folder, number: u64) -> Option<Self> {
        let bytes = std::fs::read(folder.path(&autosave_name(number))).ok()?;
        Some(Self { number, digest: xxh3_64(&bytes) })
    }

    fn path(self, folder: &Folder) -> PathBuf {
        folder.path(&autosave_name(self.number))
    }

    fn is_on_disk(self, folder: &Folder) -> bool {
        Self::read(folder, self.number) == Some(self)
    }
}

/// A series that waiting autosaves hold on to, since the world may be replaced before they are
/// written.
pub(super) type SharedSeries = Arc<Mutex<Series>>;

pub(super) struct Series {
    /// Oldest first.
    autosaves: Vec<Autosave>,
    /// The autosave that this run went on from. It stays until the next run, as the last state that
    /// this run's program has not touched.
    origin: Option<Autosave>,
    /// Whether the series is listed in the folder, so that it can go on after a restart.
    listed: bool,
}

impl Series {
    pub(super) fn new(listed: bool) -> Self {
        Self { autosaves: Vec::new(), origin: None, listed }
    }

    /// The series of the world in the autosave `number`. If an earlier run listed that autosave, it
    /// takes over the ones before it, so that restarts don't fill the disk.
    #[cfg(feature = "cli")]
    pub(super) fn resumed(folder: &Folder, number: u64) -> Self {
        let list = std::fs::read(folder.root().join(LIST)).unwrap_or_default();
        let mut autosaves: Vec<Autosave> = serde_json::from_slice(&list).unwrap_or_default();
        let origin = Autosave::read(folder, number);
        let place = autosaves.iter().position(|&autosave| Some(autosave) == origin);
        autosaves.truncate(place.map_or(0, |place| place + 1));
        Self { autosaves, origin, listed: true }
    }

    pub(super) fn share(self) -> SharedSeries {
        Arc::new(Mutex::new(self))
    }

    /// Whether the newest autosave holds just these bytes.
    pub(super) fn ends_with(&self, folder: &Folder, bytes: &[u8]) -> bool {
        let newest = self.autosaves.last();
        newest.is_some_and(|newest| newest.digest == xxh3_64(bytes) && newest.is_on_disk(folder))
    }

    /// Writes `bytes` as the next autosave, and returns its name.
    pub(super) fn add(&mut self, folder: &Folder, bytes: &[u8]) -> Result<String, String> {
        let number = folder.next_autosave()?;
        // A number comes again if someone has deleted the newest files.
        self.autosaves.retain(|earlier| earlier.number < number);
        self.autosaves.push(Autosave { number, digest: xxh3_64(bytes) });
        // The list goes first, so that no kill leaves the newest autosave out of it.
        let listed = if self.listed { self.write_list(folder) } else { Ok(()) };
        let name = autosave_name(number);
        folder.write(&name, bytes).inspect_err(|_| _ = self.autosaves.pop())?;
        if let Err(error) = listed {
            tracing::warn!("{} cannot be written: {error}", folder.root().join(LIST).display());
        }
        Ok(name)
    }

    fn write_list(&self, folder: &Folder) -> std::io::Result<()> {
        folder.make()?;
        let list = serde_json::to_vec(&self.autosaves)?;
        replace_file(&folder.root().join(LIST), &|file| file.write_all(&list))
    }

    /// Deletes all but the newest `kept`.
    pub(super) fn rotate(&mut self, folder: &Folder, kept: usize) {
        let surplus = self.autosaves.len().saturating_sub(kept.max(1));
        for old in self.autosaves.extract_if(..surplus, |old| Some(*old) != self.origin) {
            if old.is_on_disk(folder)
                && let Err(error) = std::fs::remove_file(old.path(folder))
            {
                tracing::warn!("{} is not deleted: {error}", old.path(folder).display());
            }
        }
    }
}
