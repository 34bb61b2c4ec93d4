//! A server's sole use of its folder of saves.
//!
//! Two servers in one folder would replace each other's named saves, and each would resume the
//! other's world. The lock ends with the process, however that ends.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use crate::server::settings::ServerError;

/// Keeps other servers out of a folder until it is dropped.
#[derive(Debug)]
pub(in crate::server) enum Claim {
    Locked(File),
    /// Saves can be written, but the file system has no locks.
    Unlocked(io::Error),
    /// No save can be written now. The server runs all the same, since the cause may be mended.
    Unwritable(io::Error),
}

impl Claim {
    /// Makes `folder`, tries whether it can be written, and locks it.
    pub(in crate::server) fn new(folder: &Path) -> Result<Self, ServerError> {
        let tried = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .and_then(|mut trial| trial.write_all(&[0]));
        if let Err(error) = tried {
            return Ok(Self::Unwritable(error));
        }
        // Only Unix can lock a folder itself.
        let file = if cfg!(unix) { File::open(folder) } else { File::create(folder.join(".lock")) };
        match file.map_err(TryLockError::Error).and_then(|file| file.try_lock().map(|()| file)) {
            Ok(file) => Ok(Self::Locked(file)),
            Err(TryLockError::Error(error)) => Ok(Self::Unlocked(error)),
            Err(TryLockError::WouldBlock) => {
                Err(ServerError::SavesInUse { folder: folder.to_owned() })
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing the file is not enough while a child that is being started has a copy of it.
        if let Self::Locked(file) = self {
            let _ = file.unlock();
        }
    }
}
