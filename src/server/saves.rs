//! The `save` and `load` commands, and autosaves.
//!
//! The stepping thread only copies the state. It is compressed and written elsewhere, in the order
//! in which the copies were taken.

mod catalog;
mod claim;
mod folder;
#[cfg(feature = "cli")]
mod resume;
mod series;
mod writer;

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

pub(super) use catalog::Catalog;
pub(super) use claim::Claim;
pub(super) use folder::Folder;
#[cfg(feature = "cli")]
pub(crate) use resume::EarlierSaves;
pub(super) use writer::{SaveLog, Written};

use super::settings::ServerSettings;
use crate::lockstep::LockstepStatus;
use crate::runtime::save::disk::sweep;
use crate::{
    Activity, Capture, CommandResult, CommandSender, Faults, History, Hold, Holds, InputError,
    LifeCycle, LoadError, Reply, SaveError, SimClock, SimCommand, Snapshot, Stepper, WallClock,
    WorldState,
};
use series::{Series, SharedSeries};
use writer::{State, Target, Writer};

#[derive(Resource)]
pub(super) struct Saves {
    folder: Folder,
    /// It is given up after the last save.
    claim: Option<Claim>,
    writer: Writer,
    series: SharedSeries,
    /// Whether a later run is meant to go on from this one's autosaves.
    expects_restarts: bool,
    every: Option<Duration>,
    last_autosave: Option<Instant>,
    /// Whether a restart would still go on from a world that a load or a reset has replaced.
    is_newest_outdated: bool,
    /// Whether this is a follower that had run the last steps of a lost host, at the last look.
    was_alone: bool,
    /// Receives the result of writing the last `save` command's file.
    completion: Option<Receiver<Written>>,
}

impl Saves {
    pub(super) fn new(settings: &ServerSettings, claim: Claim, world: &World) -> Self {
        let folder = Folder::new(settings.saves.clone());
        let waker = world.resource::<CommandSender>().clone();
        let writer = Writer::start(folder.clone(), settings.autosaves_kept, waker);
        let path = settings.saves.display();
        match &claim {
            Claim::Locked(_) => {}
            Claim::Unlocked(error) => {
                tracing::warn!("{path} cannot be locked against other servers: {error}");
            }
            Claim::Unwritable(error) => {
                writer.foresee_failure(format!("saves cannot be written to {path}: {error}"));
            }
        }
        Self {
            folder,
            claim: Some(claim),
            writer,
            series: Series::new(false).share(),
            expects_restarts: false,
            every: settings.autosave_every,
            last_autosave: None,
            is_newest_outdated: false,
            was_alone: false,
            completion: None,
        }
    }

    /// Leaves the autosaves so far alone from now on, since their world has been replaced.
    pub(super) fn begin_series(&mut self) {
        self.series = Series::new(self.expects_restarts).share();
    }

    /// Has a world that a load or a reset has brought autosaved as soon as it can be, if a restart would
    /// otherwise go back to the world before.
    pub(super) fn outdate_newest(&mut self) {
        self.is_newest_outdated = self.expects_restarts && self.every.is_some();
    }

    /// Deletes what earlier runs left when they were killed while saving.
    pub(super) fn sweep(&self) {
        let swept = sweep(self.folder.root());
        if swept > 0 {
            tracing::info!(
                "unfinished saves deleted from {}: {swept}",
                self.folder.root().display()
            );
        }
    }

    pub(super) fn log(&self) -> SaveLog {
        self.writer.log()
    }

    pub(super) fn take_completion(&mut self) -> Option<Receiver<Written>> {
        self.completion.take()
    }
}

/// The `save` command: writes `NAME.simsave` in the server's folder of saves. The file follows a
/// moment after the command is applied; HTTP and the console answer once it is there.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[non_exhaustive]
pub struct Save {
    /// Letters, digits, blanks, `-`, `_` and `.`.
    pub name: String,
}

impl Save {
    /// Saves under this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

impl SimCommand for Save {
    const NAME: &'static str = "save";
    const HELP: &'static str = "name: writes NAME.simsave in the folder of saves";
    const RECORDED: bool = false;

    fn check(&self, _: &World) -> Result<(), InputError> {
        if folder::autosave_number(&self.name).is_some() {
            let cause = "such names are for autosaves, which are deleted in turn";
            return Err(InputError::new(cause).under("name"));
        }
        folder::check_name(&self.name)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        if world.resource::<Faults>().is_halted() {
            return Err(InputError::new(
                "a fault has halted the world; `release` it before saving",
            ));
        }
        History::check_at_rest(world)?;
        if world.resource::<SimClock>().loading_steps_left() > 0 {
            return Err(InputError::new(SaveError::Loading));
        }
        let file = world.resource::<Saves>().folder.path(&self.name);
        let completion = begin(world, Target::Named(self.name)).map_err(InputError::new)?;
        world.resource_mut::<Saves>().completion = Some(completion);
        let frame = world.resource::<SimClock>().frame_index();
        Ok(Reply::default().with("file", file.display().to_string()).with("frame", frame))
    }
}

/// The `load` command: replaces the world by that of `NAME.simsave` in the server's folder of
/// saves. Holds stay as they are, and the speed is the configured one again.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[non_exhaustive]
pub struct Load {
    /// The name that it was saved under.
    pub name: String,
}

impl Load {
    /// Loads the save of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

impl SimCommand for Load {
    const NAME: &'static str = "load";
    const HELP: &'static str = "name: goes on from NAME.simsave in the folder of saves";
    // The journal records the loaded save in place of this command, so that a replay needs no other
    // file.
    const RECORDED: bool = false;

    fn check(&self, _: &World) -> Result<(), InputError> {
        folder::check_name(&self.name)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let saves = world.resource::<Saves>();
        saves.writer.finish_all();
        let folder = saves.folder.clone();
        let file = folder.path(&self.name);
        match Snapshot::open(&file).and_then(|save| save.restore(world)) {
            Ok(()) => {}
            Err(LoadError::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                let names = folder.list().unwrap_or_default().into_iter().map(|entry| entry.name);
                return Err(InputError::unknown("save", &self.name, names).under("name"));
            }
            Err(error) => return Err(InputError::new(format!("{}: {error}", file.display()))),
        }
        world.resource_mut::<Stepper>().cancel();
        tracing::info!("loaded {}", file.display());
        Ok(Reply::default().with("frame", world.resource::<SimClock>().frame_index()))
    }
}

/// Copies the state, and hands it to the writer. A failure is logged and counted.
fn begin(world: &World, target: Target) -> Result<Receiver<Written>, String> {
    let writer = &world.resource::<Saves>().writer;
    writer.submit(target, || {
        let mut capture = Capture::take(world)?;
        if !capture.is_large() {
            // A part that cannot be written is then refused at once.
            capture.encoded()?;
        }
        Ok(State::Captured(capture))
    })
}

/// Begins an autosave, unless the world is halted, absent or still loading: such a save must not
/// push good autosaves out. While the world shows the past, it is the present that is saved.
fn begin_autosave(
    world: &mut World,
    only_if_changed: bool,
) -> Option<Result<Receiver<Written>, String>> {
    if let Some(mut history) = world.get_resource_mut::<History>()
        && (history.is_in_past() || history.is_only_a_journal())
    {
        let present = (!history.is_only_a_journal()).then(|| history.present_to_save())??;
        let Saves { writer, series, .. } = world.resource();
        let target = Target::Autosave { series: series.clone(), only_if_changed: true };
        return Some(writer.submit(target, || Ok(State::Kept(present))));
    }
    if let Some(cause) = why_unfit(world) {
        tracing::warn!("no autosave, since {cause}");
        return None;
    }
    let series = world.resource::<Saves>().series.clone();
    Some(begin(world, Target::Autosave { series, only_if_changed }))
}

fn why_unfit(world: &World) -> Option<&'static str> {
    if world.resource::<Faults>().is_halted() {
        Some("a fault has halted the world")
    } else if world.resource::<LifeCycle>().state() != WorldState::Running {
        Some("there is no running world")
    } else {
        let is_loading = world.resource::<SimClock>().loading_steps_left() > 0;
        is_loading.then_some("the world is still loading")
    }
}

pub(super) fn autosave(world: &mut World) {
    let now = world.resource::<WallClock>().now();
    world.resource_mut::<Saves>().last_autosave = Some(now);
    let paused = world.resource::<Holds>().is_paused();
    begin_autosave(world, paused);
}

pub(super) fn autosave_if_due(world: &mut World) {
    let now = world.resource::<WallClock>().now();
    let is_alone = world.resource::<Holds>().paused_by().contains(&Hold::HostLost)
        && world.get_resource::<LockstepStatus>().is_some_and(|status| status.behind_steps == 0);
    let is_new_world = world.resource::<Saves>().is_newest_outdated && why_unfit(world).is_none();
    let saves = world.resource_mut::<Saves>().into_inner();
    saves.is_newest_outdated &= !is_new_world;
    let waited = now - *saves.last_autosave.get_or_insert(now);
    // A follower may have the only copy of a lost host's world, and drops it when it joins the next.
    let has_lost_host = !std::mem::replace(&mut saves.was_alone, is_alone) && is_alone;
    if has_lost_host || is_new_world || saves.every.is_some_and(|every| waited >= every) {
        autosave(world);
    }
}

/// Writes a last autosave, waits for every save, and leaves the folder to the next server. Returns
/// false if that autosave failed.
pub(super) fn save_at_exit(world: &mut World) -> bool {
    let _task = world.resource::<Activity>().begin("the last save");
    world.resource::<Saves>().writer.finish_all();
    // Restarts of a paused world must not replace every autosave by the same one.
    let only_if_changed = world.resource::<Saves>().expects_restarts;
    let saved = begin_autosave(world, only_if_changed)
        .is_none_or(|begun| begun.is_ok_and(|completion| completion.recv() == Ok(Ok(()))));
    world.resource_mut::<Saves>().claim = None;
    saved
}
