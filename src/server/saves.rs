//! The `save` and `load` commands, and autosaves.
//!
//! The stepping thread only copies the state. It is compressed and written elsewhere, in the order
//! in which the copies were taken.

mod folder;
mod writer;

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

pub(super) use folder::Folder;
pub(super) use writer::{SaveLog, Written};

use super::settings::ServerSettings;
use crate::{
    CommandResult, CommandSender, Faults, Holds, InputError, LifeCycle, LoadError, Reply, SimClock,
    SimCommand, Snapshot, Stepper, WallClock, WorldState,
};
use writer::{Target, Writer};

#[derive(Resource)]
pub(super) struct Saves {
    folder: Folder,
    writer: Writer,
    every: Option<Duration>,
    last_autosave: Option<Instant>,
    /// Tells when the last `save` command's file is written.
    receipt: Option<Receiver<Written>>,
}

impl Saves {
    pub(super) fn new(settings: &ServerSettings, world: &World) -> Self {
        let folder = Folder::new(settings.saves.clone());
        let bell = world.resource::<CommandSender>().clone();
        let writer = Writer::start(folder.clone(), settings.autosaves_kept, bell);
        Self { folder, writer, every: settings.autosave_every, last_autosave: None, receipt: None }
    }

    pub(super) fn log(&self) -> SaveLog {
        self.writer.log()
    }

    pub(super) fn take_receipt(&mut self) -> Option<Receiver<Written>> {
        self.receipt.take()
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
        let file = world.resource::<Saves>().folder.path(&self.name);
        let receipt = begin(world, Target::Named(self.name)).map_err(InputError::new)?;
        world.resource_mut::<Saves>().receipt = Some(receipt);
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
    // The journal takes the save itself, so that it needs no other file.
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
                let names = folder.list().unwrap_or_default().into_iter().map(|it| it.name);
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
    writer.submit(target, || Snapshot::capture(world))
}

/// A halted or absent world must not push good autosaves out.
fn begin_autosave(world: &World, target: Target) -> Option<Result<Receiver<Written>, String>> {
    let unfit = if world.resource::<Faults>().is_halted() {
        "a fault has halted the world"
    } else if world.resource::<LifeCycle>().state() != WorldState::Running {
        "there is no running world"
    } else if world.resource::<SimClock>().loading_steps_left() > 0 {
        "the world is still loading"
    } else {
        return Some(begin(world, target));
    };
    tracing::warn!("no autosave, since {unfit}");
    None
}

pub(super) fn autosave(world: &mut World) {
    let now = world.resource::<WallClock>().now();
    world.resource_mut::<Saves>().last_autosave = Some(now);
    let paused = world.resource::<Holds>().is_paused();
    begin_autosave(world, if paused { Target::AutosaveIfChanged } else { Target::Autosave });
}

pub(super) fn autosave_if_due(world: &mut World) {
    let now = world.resource::<WallClock>().now();
    let saves = world.resource_mut::<Saves>().into_inner();
    let waited = now - *saves.last_autosave.get_or_insert(now);
    if saves.every.is_some_and(|every| waited >= every) {
        autosave(world);
    }
}

/// Writes a last autosave, and waits for every save. Returns false if that one failed.
pub(super) fn save_at_exit(world: &World) -> bool {
    world.resource::<Saves>().writer.finish_all();
    match begin_autosave(world, Target::Autosave) {
        Some(begun) => begun.is_ok_and(|receipt| receipt.recv() == Ok(Ok(()))),
        None => true,
    }
}
