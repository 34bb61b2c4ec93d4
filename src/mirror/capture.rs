//! The simulation's side: at the end of a frame, what has changed goes to the window as a state.

use std::time::Instant;

use bevy_app::{App, Last};
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashSet;

use super::pace::{Pace, Sample};
use super::state::{Mailbox, Moment, Source, State};
use super::status::SimStatus;
use crate::runtime::pool::lock;
use crate::{
    AfterStep, CommandApplied, Faults, History, Restored, SeekEnded, SimClock, SimId, SimIds,
    Stepper, catch_panic,
};

/// While so many states wait for the window, no more are taken. The next then has all changes since.
const MOST_WAITING: usize = 32;
/// At a high speed, frames come faster than any window draws them.
const SHORTEST_GAP_S: f64 = 0.004;

/// What has happened since the last state.
#[derive(Resource, Default)]
struct Happened {
    load: bool,
    command: bool,
}

#[derive(Resource)]
struct Capture(Option<Capturer>);

struct Capturer {
    sources: Vec<Box<dyn Source>>,
    mailbox: Mailbox,
    status: SimStatus,
    pace: Pace,
    began: Instant,
    /// The moment of the last state.
    last: Option<Sample>,
    /// Whether the window has left the mailbox full since then.
    was_full: bool,
    /// The living entities that have lost a mirrored component, and so may go unnoticed.
    diminished: HashSet<SimId>,
}

pub(super) fn attach(
    app: &mut App,
    mut sources: Vec<Box<dyn Source>>,
    mailbox: Mailbox,
) -> Result<(), String> {
    if !app.world().contains_resource::<SimClock>() {
        return Err("its app needs `SimLoopPlugins`".to_owned());
    }
    sources.iter_mut().try_for_each(|source| source.prepare(app.world_mut()))?;
    if sources.iter().any(|source| source.follows_steps()) {
        let after_step = |world: &mut World| with_capturer(world, Capturer::after_step);
        app.add_systems(AfterStep, after_step.ambiguous_with_all());
    }
    let capturer = Capturer {
        sources,
        mailbox,
        status: SimStatus::default(),
        pace: Pace::default(),
        began: Instant::now(),
        last: None,
        was_full: false,
        diminished: HashSet::default(),
    };
    app.insert_resource(Capture(Some(capturer)))
        .insert_resource(Happened::default())
        .add_observer(|_: On<Restored>, mut happened: ResMut<Happened>| happened.load = true)
        .add_observer(|_: On<SeekEnded>, mut happened: ResMut<Happened>| happened.load = true)
        .add_observer(|_: On<CommandApplied>, mut happened: ResMut<Happened>| {
            happened.command = true;
        })
        .add_systems(Last, |world: &mut World| with_capturer(world, Capturer::after_frame));
    Ok(())
}

fn with_capturer(world: &mut World, work: fn(&mut Capturer, &mut World)) {
    if let Some(mut capturer) = world.resource_mut::<Capture>().0.take() {
        work(&mut capturer, world);
        world.resource_mut::<Capture>().0 = Some(capturer);
    }
}

/// Whether the steps that run now only lead to the frame of a seek, and are not to be seen or heard.
fn is_seeking(world: &World) -> bool {
    world.get_resource::<History>().is_some_and(|history| history.seeking().is_some())
}

impl Capturer {
    /// A user's `Clone`, `PartialEq` or conversion that panics is a fault, and the rest go on.
    fn each_source(
        &mut self,
        world: &mut World,
        work: &mut dyn FnMut(&mut dyn Source, &mut World),
    ) {
        for source in &mut self.sources {
            if let Err(panic) = catch_panic(|| work(&mut **source, world)) {
                Faults::report_now(world, source.name(), "the mirror", &panic);
            }
        }
    }

    fn after_step(&mut self, world: &mut World) {
        let is_shown = !is_seeking(world);
        self.each_source(world, &mut |source, world| source.after_step(world, is_shown));
    }

    fn after_frame(&mut self, world: &mut World) {
        self.status.update(world);
        let clock = world.resource::<SimClock>();
        let is_paced = self.status.is_running() && world.resource::<Stepper>().owed() == 0;
        let now = Sample {
            wall_s: self.began.elapsed().as_secs_f64(),
            simulated_s: clock.elapsed_s(),
            ticks: clock.step() / u64::from(clock.steps_per_tick()),
            speed: is_paced.then_some(self.status.selected_speed),
        };
        if world.resource::<Happened>().load {
            self.pace.forget();
        }
        self.pace.note(now);
        self.status.achieved_speed = self.pace.achieved().unwrap_or(0.0);

        let is_full = lock(&self.mailbox).states.len() >= MOST_WAITING;
        self.was_full |= is_full;
        // The state in which a world stands still is always taken, however soon it comes.
        let hurries = is_paced || self.status.loading.is_some();
        let is_early = self.last.is_some_and(|last| now.wall_s - last.wall_s < SHORTEST_GAP_S);
        let skips = is_full || hurries && is_early || is_seeking(world);
        let state = if skips { None } else { self.take_state(world, now) };
        let mut mail = lock(&self.mailbox);
        mail.states.extend(state);
        mail.status = Some(self.status.clone());
    }

    fn take_state(&mut self, world: &mut World, now: Sample) -> Option<State> {
        let Happened { load, command } = std::mem::take(&mut *world.resource_mut::<Happened>());
        let before = self.last.filter(|_| !load);
        let is_eventful = command || before.is_none_or(|before| before.ticks != now.ticks);
        let (mut moment, mut changes) = (Moment { is_eventful, ..Moment::default() }, Vec::new());
        self.each_source(world, &mut |source, world| {
            changes.extend(source.capture(world, &mut moment));
        });
        let ids = world.resource::<SimIds>();
        self.diminished.extend(moment.diminished);
        let despawned: Vec<_> =
            self.diminished.extract_if(|&id| ids.entity(id).is_none()).collect();

        let stands_still = before.is_some_and(|before| before.simulated_s == now.simulated_s);
        if stands_still && changes.is_empty() && despawned.is_empty() {
            // A slow world has frames with no step in them, which are part of the wait for the next.
            self.last = self.last.filter(|last| last.speed == now.speed).or(Some(now));
            return None;
        }
        self.last = Some(now);
        let is_limited = self.status.limited_by.is_some();
        let lasts_s = before.map_or(0.0, |before| self.pace.lasts_s(before, now, is_limited));
        let was_full = std::mem::take(&mut self.was_full);
        let ran_on = before.filter(|before| before.speed.is_some() && now.speed.is_some());
        let gap_s = ran_on.filter(|_| !was_full).map_or(0.0, |before| now.wall_s - before.wall_s);
        let (time_s, snaps) = (now.simulated_s, before.is_none());
        Some(State { time_s, lasts_s, gap_s, snaps, changes, despawned })
    }
}
