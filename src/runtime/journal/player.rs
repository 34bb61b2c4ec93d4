//! Makes a world follow records that arrive bit by bit.
//!
//! The player never runs a step itself. It applies each record when the world is at its frame, and
//! lets no step pass the last record that it has. So it works flat out and in real time alike.

mod outcome;

use std::collections::VecDeque;
use std::fmt;

use bevy_app::App;
use bevy_ecs::prelude::*;

use super::later::Later;
use super::record::{ModelVersion, Record, Splitter, no_start, out_of_order};
use crate::runtime::command::agenda::Agenda;
use crate::runtime::command::apply::{CommandGate, apply};
use crate::runtime::command::origin::{CommandOrigin, Playback};
use crate::runtime::command::registry::{AnyCommand, SimCommand};
use crate::runtime::save::capture::{Capture, Effort};
use crate::runtime::save::error::LoadError;
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::controls::Pause;
use crate::runtime::stepping::exact::Stepper;
use crate::runtime::stepping::listeners::{StepListeners, Visit};
use crate::runtime::stepping::run::{SimAppExt, run_exactly};
use crate::runtime::stepping::tick::ticks_done;
pub use outcome::{ReplayError, Replayed};

/// Plays a journal that is fed to it in pieces of any size, for as long as it is in the world.
///
/// The world runs at its own pace or by [`play`](Self::play), but never past the last record that
/// has been fed. Other commands that would change it are dropped.
///
/// ```
/// # use bevy_simloop::{Harness, Player, Recording, prelude::*};
/// # use std::io::Read;
/// let (mut wire, sink) = std::io::pipe()?;
/// let mut host = Harness::new();
/// let recording = Recording::start(host.finish_loading().world_mut(), sink, 60)?;
/// host.run_steps(100)?;
/// recording.finish(host.world_mut())?;
///
/// let mut follower = Harness::new();
/// Player::start(follower.world_mut());
/// let mut piece = [0; 100];
/// while let length @ 1.. = wire.read(&mut piece)? {
///     Player::feed(follower.world_mut(), &piece[..length])?;
/// }
/// assert_eq!(Player::play(&mut follower, 40)?.steps, 40);
/// assert!(Player::play(&mut follower, u64::MAX)?.complete);
/// assert_eq!(follower.hash(), host.hash());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Resource, Default)]
pub struct Player {
    splitter: Splitter,
    /// The records that have not been applied yet.
    records: VecDeque<Record>,
    /// The frame index as of the last visit, once the start has been loaded.
    frame: Option<u64>,
    /// The frame index of the last hash that agreed, or of the last load.
    agreed: u64,
    progress: Replayed,
    /// The check of a large world's hash, which goes on beside the steps.
    check: Option<Later<Checked>>,
    /// Set during [`play`](Self::play), which stops at the very step whose hash differs.
    checks_at_once: bool,
    failure: Option<ReplayError>,
}

/// The frame index of a hash, and the parts that differ there.
type Checked = Result<(u64, Vec<String>), ReplayError>;

fn frame_of(world: &World) -> u64 {
    world.resource::<SimClock>().frame_index()
}

impl Player {
    /// Puts a player into `world`, in place of any that is there. No step runs until it is fed.
    pub fn start(world: &mut World) {
        Self::default().enter(world, Playback::Journal);
    }

    /// Starts a player that goes on from the present state, with no start of its own.
    pub(crate) fn start_here(world: &mut World, playback: Playback) {
        let frame = frame_of(world);
        Self { frame: Some(frame), agreed: frame, ..Self::default() }.enter(world, playback);
    }

    fn enter(self, world: &mut World, playback: Playback) {
        world.insert_resource(self);
        CommandGate::set_playback(world, playback);
        StepListeners::ask_for_visit(world);
    }

    /// Takes the player out, so that the world runs on by itself.
    pub fn stop(world: &mut World) {
        world.remove_resource::<Self>();
        CommandGate::set_playback(world, Playback::Off);
        StepListeners::ask_for_visit(world);
    }

    /// Adds the journal's next bytes. After an error, the records before the damage still play.
    ///
    /// # Panics
    /// If no player has been started.
    pub fn feed(world: &mut World, bytes: &[u8]) -> Result<(), LoadError> {
        let Self { splitter, records, .. } = world.resource_mut::<Self>().into_inner();
        splitter.feed(bytes, &mut |record| records.push_back(record))
    }

    pub(crate) fn push(world: &mut World, record: Record) {
        world.resource_mut::<Self>().records.push_back(record);
    }

    /// Runs up to `steps` steps flat out, as far as it has been fed, and applies the commands of the
    /// frame that it stops at. It returns the progress since the start. After an error it can go on.
    ///
    /// # Panics
    /// If no player has been started.
    pub fn play(app: &mut App, steps: u64) -> Result<Replayed, ReplayError> {
        app.world_mut().resource_mut::<Self>().checks_at_once = true;
        let played = Self::play_flat_out(app, steps);
        let mut player = app.world_mut().resource_mut::<Self>();
        player.checks_at_once = false;
        played.map(|()| player.progress.clone())
    }

    fn play_flat_out(app: &mut App, steps: u64) -> Result<(), ReplayError> {
        app.start_simulation()?;
        let goal = app.world().resource::<Self>().progress.steps.saturating_add(steps);
        loop {
            let world = app.world_mut();
            let left = goal.saturating_sub(world.resource::<Self>().progress.steps);
            StepListeners::visit(world, if left > 0 { Visit::BeforeStep } else { Visit::AtRest });
            let now = frame_of(world);
            let mut player = world.resource_mut::<Self>();
            player.failure.take().map_or(Ok(()), Err)?;
            let before = player.progress.steps;
            match left.min(player.limit(now) - now) {
                0 => return Ok(()),
                steps => run_exactly(app, steps)?,
            }
            // The app has a limit of its own on its steps.
            let player = app.world().resource::<Self>();
            if player.progress.steps == before && player.failure.is_none() {
                return Ok(());
            }
        }
    }

    /// How far it has got.
    pub fn progress(&self) -> &Replayed {
        &self.progress
    }

    /// Why it lets no step run, if a hash has differed or a record was refused.
    pub fn failure(&self) -> Option<&ReplayError> {
        self.failure.as_ref()
    }

    /// How many records have not been applied yet.
    pub(crate) fn records_left(&self) -> usize {
        self.records.len()
    }

    /// Whether it has a record that lies beyond the frame that the world is at.
    pub(super) fn sees_past_frame(&self) -> bool {
        self.records.iter().any(|record| record.frame() != self.frame)
    }

    /// The frame index up to which steps may run.
    fn limit(&self, now: u64) -> u64 {
        let next = self.records.front().filter(|_| self.failure.is_none());
        next.and_then(Record::frame).map_or(now, |frame| frame.max(now))
    }

    /// Applies the records of the frame that the world is at, up to the first that fails.
    pub(crate) fn apply_due(world: &mut World, visit: Visit) -> Result<(), ReplayError> {
        let now = frame_of(world);
        let mut player = world.resource_mut::<Self>();
        player.progress.steps += player.frame.map_or(0, |before| now.saturating_sub(before));
        player.frame = player.frame.and(Some(now));
        player.finish_check(false)?;
        while let Some(record) = take_due(world, visit)? {
            apply_record(world, record)?;
            let now = frame_of(world);
            world.resource_mut::<Self>().frame = Some(now);
        }
        Ok(())
    }

    /// Books the check that is under way, if it is done or the caller `waits` for it.
    pub(crate) fn finish_check(&mut self, waits: bool) -> Result<(), ReplayError> {
        let Some(done) = self.check.take_if(|check| waits || check.is_done()) else {
            return Ok(());
        };
        let (step, parts) = done.wait()?;
        if !parts.is_empty() {
            return Err(ReplayError::Differs { step, agreed: self.agreed, parts });
        }
        (self.agreed, self.progress.hashes) = (step, self.progress.hashes + 1);
        Ok(())
    }
}

impl fmt::Debug for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Player").field("progress", &self.progress).finish_non_exhaustive()
    }
}

pub(super) fn visit(world: &mut World, visit: Visit) -> Option<u64> {
    if world.get_resource::<Player>()?.failure.is_none() {
        // The history applies its own records, and deals with their failures.
        let is_own = world.resource::<CommandGate>().playback() == Playback::Journal;
        if is_own && let Err(error) = Player::apply_due(world, visit) {
            world.resource_mut::<Player>().failure = Some(error);
        }
    }
    let now = frame_of(world);
    let limit = world.resource::<Player>().limit(now);
    if visit == Visit::BeforeStep && limit == now {
        // A runner would spin for as long as steps are owed that cannot run.
        world.resource_mut::<Stepper>().cancel();
    }
    Some(limit)
}

fn take_due(world: &mut World, visit: Visit) -> Result<Option<Record>, LoadError> {
    let player = world.resource::<Player>();
    let Some(next) = player.records.front() else { return Ok(None) };
    let is_due = match (player.frame, next.frame()) {
        (None, None) => true,
        (None, Some(_)) => return Err(no_start()),
        (Some(now), Some(frame)) if frame >= now && !player.progress.complete => frame == now,
        _ => return Err(out_of_order()),
    };
    let is_agenda = matches!(next, Record::Agenda { .. });
    if !is_due || (is_agenda && visit == Visit::AtRest && !stood_after_agenda(world)) {
        return Ok(None);
    }
    Ok(world.resource_mut::<Player>().records.pop_front())
}

/// The agenda applies its commands just before a step, so a world that is paused at their frame
/// doesn't show them. The exceptions are when they paused it, and when more happened at that frame.
fn stood_after_agenda(world: &World) -> bool {
    let (player, step) = (world.resource::<Player>(), world.resource::<SimClock>().step());
    let after = player.records.iter().find(|record| !matches!(record, Record::Agenda { .. }));
    after.is_some_and(|record| record.frame() == player.frame)
        || world.resource::<Agenda>().has_due(Pause::NAME, step, ticks_done(world))
}

fn apply_record(world: &mut World, record: Record) -> Result<(), ReplayError> {
    match record {
        Record::Start { model, save } => {
            let is_other = model != world.resource::<ModelVersion>().as_str();
            world.resource_mut::<Player>().progress.other_model = is_other.then_some(model);
            load(world, &save)?;
        }
        Record::Load { save, .. } => load(world, &save)?,
        Record::Agenda { .. } => repeat_agenda(world),
        Record::Command { command, .. } => {
            world.resource_mut::<Player>().progress.commands += 1;
            repeat_command(world, &command);
        }
        Record::Reached { .. } => {}
        Record::Hash { frame, hash } => check(world, frame, hash, false)?,
        Record::End { frame, hash } => {
            world.resource_mut::<Player>().progress.complete = true;
            check(world, frame, hash, true)?;
        }
    }
    Ok(())
}

/// Applies the agenda's next commands, where a record says that they were.
pub(crate) fn repeat_agenda(world: &mut World) {
    Agenda::apply_due(world, ticks_done);
}

/// Applies a recorded command again. The next hash tells whether a refusal matters.
pub(crate) fn repeat_command(world: &mut World, command: &AnyCommand) {
    let frame = frame_of(world);
    if let Err(error) = apply(world, command, CommandOrigin::Journal) {
        tracing::warn!("a command of step {frame} is refused this time: {error}");
    }
}

fn load(world: &mut World, save: &[u8]) -> Result<(), ReplayError> {
    world.resource_mut::<Player>().finish_check(true)?;
    Snapshot::read_from(save)?.restore(world)?;
    world.resource_mut::<Player>().agreed = frame_of(world);
    Ok(())
}

fn check(world: &mut World, frame: u64, hash: StateHash, is_last: bool) -> Result<(), ReplayError> {
    let mut player = world.resource_mut::<Player>();
    player.finish_check(true)?;
    if player.progress.other_model.is_some() {
        return Ok(());
    }
    let at_once = is_last || player.checks_at_once;
    let state = Capture::with(world, if at_once { Effort::Hash } else { Effort::Copy })?;
    let is_slow = state.is_large() && !at_once;
    let check =
        Later::start(is_slow, Box::new(move || Ok((frame, state.hash()?.differences(&hash)))));
    let mut player = world.resource_mut::<Player>();
    player.check = Some(check);
    player.finish_check(false)
}
