//! The list of saves that clients see: what time each holds, and whether `load` would take it.
//!
//! That is known only by reading the whole file as a load does, so the findings are kept for as
//! long as the file stays the same.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::folder::{Folder, SaveFile, check_name};
use crate::server::shared::{Refusal, Shared, run_blocking};
use crate::{InputError, SimClock, Snapshot, TickCounter};

/// How long a list waits for the stepping thread to begin checking a save.
const PATIENCE: Duration = Duration::from_secs(2);
const UNCHECKED: &str = "it is not checked yet, since the simulation is busy";

/// One entry of `/api/saves`.
#[derive(Serialize, Debug)]
pub(in crate::server) struct Entry {
    name: String,
    bytes: u64,
    age_s: f64,
    #[serde(flatten)]
    findings: Findings,
}

#[derive(Serialize, Clone, Debug, Default)]
struct Findings {
    tick: Option<u64>,
    simulated_seconds: Option<f64>,
    loadable: bool,
    /// Why it is not loadable.
    problem: Option<String>,
}

#[derive(Clone)]
pub(in crate::server) struct Catalog {
    folder: Folder,
    /// It stays locked while a list is made, so that only one save is in memory at a time.
    known: Arc<Mutex<HashMap<SaveFile, Findings>>>,
}

impl Catalog {
    pub(in crate::server) fn new(folder: Folder) -> Self {
        Self { folder, known: Arc::default() }
    }

    /// The saves, newest first.
    pub(in crate::server) async fn list(&self, shared: &Shared) -> Result<Vec<Entry>, Refusal> {
        let mut known = self.known.lock().await;
        let unreadable = |error: io::Error| {
            Refusal::Failed(format!("the folder of saves cannot be read: {error}"))
        };
        let folder = self.folder.clone();
        let files = run_blocking(move || folder.list()).await?.map_err(unreadable)?;
        known.retain(|file, _| files.contains(file));

        let (mut entries, mut busy) = (Vec::new(), false);
        for file in files {
            let findings = match known.get(&file) {
                Some(findings) => findings.clone(),
                None => {
                    let (findings, lasting) = self.examine(&file.name, shared, &mut busy).await?;
                    known.extend(lasting.then(|| (file.clone(), findings.clone())));
                    findings
                }
            };
            let age = SystemTime::now().duration_since(file.modified).unwrap_or_default();
            let SaveFile { name, bytes, .. } = file;
            entries.push(Entry { name, bytes, age_s: age.as_secs_f64(), findings });
        }
        Ok(entries)
    }

    /// Takes each step of a load but the last. Returns the findings, and whether they hold for as
    /// long as the file is the same. Once the stepping thread is found `busy`, it is not asked again.
    async fn examine(
        &self,
        name: &str,
        shared: &Shared,
        busy: &mut bool,
    ) -> Result<(Findings, bool), Refusal> {
        let path = self.folder.path(name);
        let save = match run_blocking(|| Snapshot::open(path)).await? {
            Ok(save) => save,
            Err(error) => {
                let findings = Findings { problem: Some(error.to_string()), ..Findings::default() };
                return Ok((findings, !matches!(error, crate::LoadError::Io(_))));
            }
        };
        let tick = save.read_part::<TickCounter>("tick").map(|ticks| ticks.count());
        let simulated_seconds = save.read_part::<SimClock>("clock").map(|clock| clock.elapsed_s());
        let problem = match check_name(name) {
            Err(error) => Some(error.to_string()),
            Ok(()) if *busy => Some(UNCHECKED.to_owned()),
            Ok(()) => check_parts(save, shared).await.unwrap_or_else(|| {
                *busy = true;
                Some(UNCHECKED.to_owned())
            }),
        };
        Ok((Findings { tick, simulated_seconds, loadable: problem.is_none(), problem }, !*busy))
    }
}

/// Why this app's types don't fit `save`, if they don't. It is `None` if the stepping thread, which
/// alone knows them, is busy.
async fn check_parts(save: Snapshot, shared: &Shared) -> Option<Option<String>> {
    // An empty read goes first, so that the time limit doesn't cut the check of a large save short.
    timeout(PATIENCE, shared.read(|_| Ok(()))).await.ok()?.ok()?;
    match shared.read(move |world| save.check(world).map_err(InputError::new)).await {
        Ok(()) => Some(None),
        Err(refusal @ (Refusal::Input(_) | Refusal::Failed(_))) => Some(Some(refusal.to_string())),
        Err(_) => None,
    }
}
