//! Replaces a file whole or not at all, and keeps what its owner has arranged: a link to it, and
//! who may read it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const TEMPORARY_PREFIX: &str = ".simsave-";
/// As many links as Linux follows before it assumes a circle.
const MOST_LINKS: usize = 40;

/// The file that writing to `path` would change or make. Unlike `canonicalize`, it also follows a
/// link to a file that doesn't exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return path.canonicalize();
        };
        let folder = folder.canonicalize()?;
        if !path.is_symlink() {
            return Ok(folder.join(name));
        }
        path = folder.join(path.read_link()?);
    }
    Err(io::Error::other("its links lead in a circle"))
}

/// Whether two paths name one file, or would once it is written.
#[cfg(feature = "sweep")]
pub(crate) fn is_same_file(one: &Path, other: &Path) -> bool {
    // Hard links share a file without either leading to the other.
    #[cfg(unix)]
    if let (Ok(one), Ok(other)) = (one.metadata(), other.metadata()) {
        use std::os::unix::fs::MetadataExt;
        return (one.dev(), one.ino()) == (other.dev(), other.ino());
    }
    let real = |path: &Path| path.canonicalize().or_else(|_| resolve(path)).ok();
    real(one).is_some_and(|one| Some(one) == real(other))
}

/// Refuses a path at which no file can be made, so that a long run need not find that out.
#[cfg(feature = "sweep")]
pub(crate) fn check_output(path: &Path) -> Result<(), &'static str> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    match folder {
        Some(folder) if !folder.is_dir() => Err("its folder doesn't exist"),
        _ if path.is_dir() => Err("it is a folder"),
        _ => Ok(()),
    }
}

/// Whether another program is writing the file at `path`, as a server does its journal.
#[cfg(any(feature = "cli", feature = "server"))]
pub(crate) fn is_locked(path: &Path) -> bool {
    let is_held = |file: File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
    // Opening a pipe would wait for its other end.
    path.is_file() && File::open(path).is_ok_and(is_held)
}

/// Gives `file` the permissions of the one that it stands in for, and its owner if that is allowed.
pub(crate) fn copy_access(from: &fs::Metadata, file: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only a group's member may give one to that group.
        let _ = fchown(file, Some(from.uid()), None);
        let _ = fchown(file, None, Some(from.gid()));
    }
    if file.metadata()?.permissions() == from.permissions() {
        // Some file systems have one mode for all files, and refuse to set even that.
        return Ok(());
    }
    file.set_permissions(from.permissions())
}

/// Has `write` fill a temporary file beside `path`, which is then synced and renamed.
pub(crate) fn replace_file(
    path: &Path,
    write: &dyn Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let earlier = path.metadata().ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        // A pipe or a device has no contents to keep whole, and must stay what it is.
        return write(&mut File::create(path)?);
    }
    let path = resolve(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        // Unlike the default, this gives the file the permissions of any other new one.
        .make_in(folder, |path| File::create_new(path))?;
    // The lock only keeps a sweep away, so a file system without locks is no reason to fail.
    let _ = file.as_file().try_lock();
    if let Some(earlier) = &earlier {
        copy_access(earlier, file.as_file())?;
    }
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|error| error.error)?;
    // The rename lasts only once the folder is synced too.
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

/// Deletes the temporary files that killed processes have left in `folder`, and returns how many.
/// One that is still being written is locked, and stays.
#[cfg(feature = "server")]
pub(crate) fn sweep(folder: &Path) -> usize {
    let is_left_over = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && !is_locked(&entry.path())
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(is_left_over).filter(|entry| fs::remove_file(entry.path()).is_ok()).count()
}
