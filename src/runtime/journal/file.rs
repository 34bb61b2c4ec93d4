//! Opens a journal's file without losing another journal: neither the one that was there, which may
//! be the record of a crash, nor one that is still being written.

use std::fs::{File, TryLockError};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use crate::runtime::save::disk::copy_access;

/// An empty file at `path`, locked for as long as it is open. What it held is first copied to a
/// numbered file beside it. A copy, unlike a rename, leaves its links, its mode and its lock alone.
pub(super) fn create(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        // A pipe or a device holds no earlier journal.
        return File::create(path);
    }
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let cause = "another program is writing its journal there; name another file";
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, cause));
        }
        Err(error) => tracing::warn!("{} cannot be locked: {error}", path.display()),
    }
    if file.metadata()?.len() > 0 {
        let kept = keep(&mut file, path).map_err(|error| {
            io::Error::new(error.kind(), format!("the earlier journal cannot be kept: {error}"))
        })?;
        tracing::info!("the earlier journal is kept as {}", kept.display());
        file.set_len(0)?;
        file.rewind()?;
    }
    Ok(file)
}

/// Copies `run.journal` to the first of `run.1.journal`, `run.2.journal` and so on that is free.
fn keep(journal: &mut File, path: &Path) -> io::Result<PathBuf> {
    let mut number = 0_u64;
    let (kept, mut copy) = loop {
        number += 1;
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{number}"));
        let kept =
            path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default());
        match File::create_new(&kept) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            copy => break (kept, copy?),
        }
    };
    let copied = copy_access(&journal.metadata()?, &copy)
        .and_then(|()| io::copy(journal, &mut copy))
        .and_then(|_| copy.sync_all());
    if copied.is_err() {
        // The original is whole, and a part of it would only mislead.
        let _ = std::fs::remove_file(&kept);
    }
    copied.map(|()| kept)
}
