//! One host frame: it takes commands, plans its steps, runs them, and times them.

use std::time::{Duration, Instant};

use bevy_ecs::message::{MessageRegistry, ShouldUpdateMessages};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_time::{Real, Time, Virtual};

use super::apply::apply_queued;
use super::exact::Stepper;
use super::gap::{Gap, Pace, Stop};
use super::holds::{Hold, Holds};
use super::life_cycle::{LifeCycle, Mode, Role, WorldState};
use super::plan;
use super::schedules::Labels;
use super::settings::SimSettings;
use super::speed::SimSpeed;
use super::step::{Batch, StepKind};
use super::tick::TickTime;
use super::{loading, virtual_time};
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::{Guards, run_guarded};
use crate::runtime::jobs::barrier::FrameBarrier;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::jobs::wall_clock::WallClock;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::snapshot::Restored;

const LOADING_STEPS_PER_FRAME: u64 = 8;

/// Bevy's messages wait this long for a game step, so that fixed systems see them at low speeds.
const MESSAGES_WAIT_S: f64 = 0.25;

/// The time that a headless runner feeds to one frame, in place of `Time<Real>`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fed {
    pub(crate) dt_s: f64,
    pub(crate) dropped_s: f64,
    /// How long the runner slept before this frame.
    pub(crate) idle: Duration,
}

/// The last batch of steps, until the barrier is joined.
#[derive(Clone, Copy)]
struct Stopwatch {
    started: Instant,
    ended: Instant,
    in_ticks: Duration,
    steps: u64,
}

#[derive(Resource, Default)]
pub(crate) struct Driver {
    pub(super) started: bool,
    pub(super) shut_down: bool,
    /// Set from the start of a step until a gap is crossed or the batch ends.
    pub(super) in_step: bool,
    /// Set during a command that a replay applies again, with any commands that it applies.
    pub(super) in_replayable_command: bool,
    /// The speed that `Time<Virtual>` and `SimSpeed` both had when last compared.
    pub(super) agreed_speed: f64,
    pub(crate) fed: Option<Fed>,
    labels: Labels,
    fixed_labels: Vec<InternedScheduleLabel>,
    stopwatch: Option<Stopwatch>,
    messages_waited_s: f64,
}

pub(super) fn drive(world: &mut World) {
    let driver = world.resource::<Driver>();
    if driver.shut_down || world.resource::<Guards>().broken.is_some() {
        return;
    }
    let labels = driver.labels;
    let fed = world.resource_mut::<Driver>().fed.take();
    let dt_s = fed.map_or_else(|| world.resource::<Time<Real>>().delta_secs_f64(), |it| it.dt_s);
    let outside = read_stopwatch(world).saturating_sub(fed.unwrap_or_default().idle);

    apply_queued(world);
    run_guarded(world, labels.pre);
    settle_holds(world);
    let pace = choose_pace(world, Fed { dt_s, ..fed.unwrap_or_default() }, outside);
    let game_steps = run_batch(world, labels, pace);
    virtual_time::end_batch(world);
    run_guarded(world, labels.post);
    settle_holds(world);
    release_messages(world, game_steps, dt_s);
}

/// Joins the last frame's jobs, and takes its `frame_duration`. Returns the time that has passed
/// outside the simulation since.
fn read_stopwatch(world: &mut World) -> Duration {
    let now = world.resource::<WallClock>().now();
    let jobs_ended = FrameBarrier::join(world);
    let Some(watch) = world.resource_mut::<Driver>().stopwatch.take() else {
        return Duration::ZERO;
    };
    if watch.steps > 0 {
        let stopped = jobs_ended.map_or(watch.ended, |ended| ended.max(watch.ended));
        let took = (stopped - watch.started).saturating_sub(watch.in_ticks);
        world.resource_mut::<SimSpeed>().frame_duration = Some(took.div_f64(watch.steps as f64));
    }
    now.saturating_duration_since(watch.ended)
}

fn choose_pace(world: &mut World, fed: Fed, outside: Duration) -> Pace {
    let clock = *world.resource::<SimClock>();
    if clock.loading_steps_left() > 0 {
        return Pace::Loading;
    }
    let exact = world.resource::<Stepper>().owed() > 0;
    let settings = world.resource::<SimSettings>().clone();
    let mut jobs = world.resource_mut::<Jobs>();
    if !exact {
        jobs.work_if_alone(settings.frame_budget);
    }
    let slack = jobs.poll();
    let paused = world.resource::<Holds>().is_paused();
    let mut speed = world.resource_mut::<SimSpeed>();
    let spare_s = settings.frame_budget.as_secs_f64() - outside.as_secs_f64();
    let step_s = speed.frame_duration.map(|step| step.as_secs_f64());
    let frame = plan::Frame {
        dt_s: fed.dt_s,
        dropped_s: fed.dropped_s,
        steps_per_second: clock.steps_per_second().into(),
        speed: if paused || exact { 0.0 } else { speed.selected },
        slack,
        budget_cap: plan::budget_cap(settings.preference, spare_s, step_s),
        max_steps: settings.max_steps_per_frame,
    };
    let plan = plan::plan(speed.carry, frame);
    speed.follow(&plan, fed.dt_s + fed.dropped_s, 1.0 / frame.steps_per_second);
    if paused && !exact {
        speed.end_limit();
    }
    if exact { Pace::Exact } else { Pace::Planned(plan.steps) }
}

/// Returns how many game steps ran.
fn run_batch(world: &mut World, labels: Labels, pace: Pace) -> u64 {
    let most = match pace {
        Pace::Loading => LOADING_STEPS_PER_FRAME,
        Pace::Exact => u64::MAX,
        Pace::Planned(0) => return no_batch(world),
        Pace::Planned(steps) => steps,
    };
    let buffer = std::mem::take(&mut world.resource_mut::<Driver>().fixed_labels);
    let (mut batch, mut gap) = (Batch::new(world, labels, buffer), Gap::new(world, pace));
    let wall = world.resource::<WallClock>().clone();
    let budget = world.resource::<SimSettings>().frame_budget;
    let (started, ticks_before) = (wall.now(), world.resource::<TickTime>().total);
    world.resource_mut::<Stepper>().index_in_batch = 0;

    let (mut steps, mut game_steps) = (0, 0);
    let mut next = gap.cross(world);
    while let Ok(mode) = next {
        let (kind, clock) = batch.run_step(world, mode);
        let stepper = world.resource_mut::<Stepper>().count_step();
        game_steps += u64::from(kind == StepKind::Game);
        steps += 1;
        if steps == most || pace == Pace::Exact && steps % 8 == 0 && wall.now() - started >= budget
        {
            break;
        }
        next = gap.skip(world, &clock, &stepper).map_or_else(|| gap.cross(world), Ok);
    }

    if next == Err(Stop::LateJob) {
        let lost = if let Pace::Planned(planned) = pace { planned - steps } else { 0 };
        let rate = world.resource::<SimClock>().steps_per_second();
        world.resource_mut::<SimSpeed>().wait_for_job(lost as f64 / f64::from(rate));
    }
    let in_ticks = world.resource::<TickTime>().total - ticks_before;
    let mut driver = world.resource_mut::<Driver>();
    driver.in_step = false;
    driver.stopwatch = Some(Stopwatch { started, ended: wall.now(), in_ticks, steps });
    driver.fixed_labels = batch.into_buffer();
    game_steps
}

/// A frame with no step still marks the moment from which time outside the simulation counts.
fn no_batch(world: &mut World) -> u64 {
    let now = world.resource::<WallClock>().now();
    let stopwatch = Stopwatch { started: now, ended: now, in_ticks: Duration::ZERO, steps: 0 };
    world.resource_mut::<Driver>().stopwatch = Some(stopwatch);
    0
}

/// Places and releases the holds that follow from other state, and raises the events of all.
pub(super) fn settle_holds(world: &mut World) {
    let driver = world.resource::<Driver>();
    let (started, agreed) = (driver.started, driver.agreed_speed);
    let speed = if started { virtual_time::share_speed(world, agreed) } else { agreed };
    if speed != agreed {
        world.resource_mut::<Driver>().agreed_speed = speed;
    }
    let virtual_paused = world.resource::<Time<Virtual>>().is_paused();
    let life_cycle = *world.resource::<LifeCycle>();
    let faults = world.resource::<Faults>();
    let halting = faults.is_halted().then(|| faults.iter().filter(|fault| fault.halted));
    let halting: Vec<Hold> =
        halting.into_iter().flatten().map(|fault| Hold::Fault(fault.who.clone())).collect();

    let mut holds = world.resource_mut::<Holds>();
    holds.replica = life_cycle.role() == Role::Replica;
    holds.set(&Hold::SpeedZero, started && speed == 0.0);
    holds.set(&Hold::VirtualTime, virtual_paused);
    holds.set(&Hold::NoWorld, life_cycle.state() == WorldState::None);
    holds.set(&Hold::Joining, life_cycle.state() == WorldState::Joining);
    for hold in &halting {
        holds.set(hold, true);
    }
    holds.release_outdated(&halting);
    if holds.has_notices() {
        Holds::raise_events(world);
    }
}

/// Bevy keeps its messages until a fixed step has seen them. This lets it drop them also when
/// none is coming.
fn release_messages(world: &mut World, game_steps: u64, dt_s: f64) {
    let step_is_coming = !world.resource::<Holds>().is_paused()
        && world.resource::<LifeCycle>().mode() == Mode::Game
        && world.resource::<SimClock>().loading_steps_left() == 0;
    let waited_s = &mut world.resource_mut::<Driver>().into_inner().messages_waited_s;
    *waited_s += dt_s;
    if game_steps > 0 || !step_is_coming || *waited_s >= MESSAGES_WAIT_S {
        *waited_s = 0.0;
        world.resource_mut::<MessageRegistry>().should_update = ShouldUpdateMessages::Ready;
    }
}

/// After a load or a reset, timers and smoothing start afresh, at the configured speed.
pub(super) fn after_restore(_: On<Restored>, mut commands: Commands) {
    commands.queue(|world: &mut World| {
        world.resource_mut::<SimSpeed>().reset();
        world.resource_mut::<Driver>().stopwatch = None;
        virtual_time::restart_fixed_time(world);
        loading::begin(world);
    });
}
