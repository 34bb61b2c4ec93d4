//! The inspector by files, for tools that have a folder but no HTTP: each `NAME.json` gets a
//! `NAME.snapshot.json` beside it, and a new one whenever it changes.
//!
//! Requests are never changed or deleted, and a snapshot appears whole or not at all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::inspect;
use super::shared::{LARGEST_REQUEST, Refusal, Shared, parse_json};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const SNAPSHOT: &str = "snapshot.json";

/// When each request was last changed, and its length.
type Versions = HashMap<PathBuf, (SystemTime, u64)>;

pub(super) fn start(shared: Arc<Shared>, folder: PathBuf) -> io::Result<()> {
    let mut seen = list(&folder)?;
    seen.retain(|request, (changed, _)| {
        let answered =
            fs::metadata(request.with_extension(SNAPSHOT)).and_then(|metadata| metadata.modified());
        answered.is_ok_and(|answered| answered >= *changed)
    });
    let watch = move || {
        let mut was_readable = true;
        while !*shared.closing.borrow() {
            match list(&folder) {
                Ok(mut now) => {
                    now.retain(|file, version| {
                        seen.get(file) == Some(version) || answer_file(&shared, file)
                    });
                    (seen, was_readable) = (now, true);
                }
                Err(error) if std::mem::take(&mut was_readable) => {
                    tracing::error!("no requests are read from {}: {error}", folder.display());
                }
                Err(_) => {}
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    };
    std::thread::Builder::new().name("requests".to_owned()).spawn(watch).map(drop)
}

/// Lists the requests in `folder`. A symbolic link is left out, since it could name any other file.
fn list(folder: &Path) -> io::Result<Versions> {
    let version = |file: fs::DirEntry| {
        let name = file.file_name().to_string_lossy().to_lowercase();
        let ours = name.starts_with('.') || name.ends_with(&format!(".{SNAPSHOT}"));
        if ours || !name.ends_with(".json") {
            return None;
        }
        let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((file.path(), (metadata.modified().ok()?, metadata.len())))
    };
    Ok(fs::read_dir(folder)?.flatten().filter_map(version).collect())
}

/// Writes the snapshot for one request. Returns false if the request should be tried again even
/// though it doesn't change.
fn answer_file(shared: &Arc<Shared>, file: &Path) -> bool {
    let mut bytes = Vec::new();
    let read = File::open(file)
        .and_then(|file| file.take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut bytes));
    let answer = match (read, parse_json(&bytes)) {
        // The file may be unreadable only because its writer still has it locked.
        (Err(_), _) => return false,
        (Ok(length), _) if length > LARGEST_REQUEST => Err(Refusal::TooLarge),
        (_, Err(error)) if error.is_eof() => return true,
        (_, Err(error)) => Err(error.into()),
        (_, Ok(request)) => {
            shared.wait(|shared| async move { inspect::answer(&shared, &request).await })
        }
    };
    let snapshot = match answer {
        Ok(snapshot) => snapshot,
        Err(Refusal::Full(_) | Refusal::Stuck(_) | Refusal::Ended) => return false,
        Err(refusal) => json!({ "error": refusal.to_string() }),
    };
    let beside = file.with_extension(SNAPSHOT);
    if let Err(error) = write_whole(&beside, &snapshot) {
        tracing::error!("{} cannot be written: {error}", beside.display());
    }
    true
}

fn write_whole(path: &Path, snapshot: &Value) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    io::Write::write_all(&mut file, format!("{snapshot:#}\n").as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
