//! One host frame: it takes commands, plans its steps, runs them, and times them.

use bevy_app::AppExit;
use bevy_ecs::message::{MessageRegistry, ShouldUpdateMessages};
use bevy_ecs::prelude::*;

use super::between_steps::{BetweenSteps, Pace, Stop};
use super::derived_holds::settle_holds;
use super::exact::Stepper;
use super::frame_clock::{FrameClock, FrameTime};
use super::holds::Holds;
use super::life_cycle::{LifeCycle, Mode};
use super::listeners::{StepListeners, Visit};
use super::settings::SimSettings;
use super::speed::SimSpeed;
use super::start_stop::AppStage;
use super::step::{StepKind, StepRunner};
use super::{loading, plan, virtual_time};
use crate::runtime::command::apply::apply_queued;
use crate::runtime::command::queue::CommandSender;
use crate::runtime::health::lost::Losses;
use crate::runtime::health::schedules::{Guards, run_guarded};
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::jobs::wall_clock::WallClock;
use crate::runtime::save::restore::Restored;
use crate::runtime::state::clock::SimClock;
use crate::runtime::unwind::incidents::with_own_handler;

const LOADING_STEPS_PER_FRAME: u64 = 8;

/// Steps that run flat out look at the wall clock only this often, since it costs as much as one.
const STEPS_PER_CLOCK_READING: u64 = 8;

/// Bevy's messages wait this long for a game step, so that fixed systems see them at low speeds.
const MESSAGES_WAIT_S: f64 = 0.25;

pub(super) fn drive(
    world: &mut World,
    mut runner: Local<StepRunner>,
    mut messages_waited_s: Local<f64>,
) {
    if world.resource::<AppStage>().has_ended() || world.resource::<Guards>().broken.is_some() {
        return;
    }
    let _acting = CommandSender::act_as_simulation(world);
    with_own_handler(world, &mut |world| run_frame(world, &mut runner, &mut messages_waited_s));
}

fn run_frame(world: &mut World, runner: &mut StepRunner, messages_waited_s: &mut f64) {
    let time = FrameClock::begin_frame(world);
    world.resource_mut::<SimSpeed>().note_step_time(time.last_step);

    apply_queued(world);
    StepListeners::visit(world, Visit::AtRest);
    run_guarded(world, runner.labels.pre);
    settle_holds(world);

    let pace = choose_pace(world, time);
    let game_steps = run_batch(world, runner, pace);
    StepListeners::visit(world, Visit::AtRest);
    virtual_time::end_batch(world);

    run_guarded(world, runner.labels.post);
    Losses::check(world);
    settle_holds(world);
    *messages_waited_s += time.dt_s;
    if game_steps > 0 || !game_step_is_coming(world) || *messages_waited_s >= MESSAGES_WAIT_S {
        // Bevy keeps its messages until it is told that a fixed step has seen them.
        world.resource_mut::<MessageRegistry>().should_update = ShouldUpdateMessages::Ready;
        *messages_waited_s = 0.0;
    }
}

fn choose_pace(world: &mut World, time: FrameTime) -> Pace {
    let clock = *world.resource::<SimClock>();
    if clock.loading_steps_left() > 0 {
        world.resource_mut::<Jobs>().tell_of_long_wait();
        return Pace::Loading;
    }
    let exact = world.resource::<Stepper>().owed() > 0;
    let settings = world.resource::<SimSettings>().clone();
    let mut jobs = world.resource_mut::<Jobs>();
    if !exact {
        jobs.work_if_alone(settings.frame_budget);
    }
    let slack = jobs.poll();
    jobs.tell_of_long_wait();
    let paused = world.resource::<Holds>().is_paused();
    let mut speed = world.resource_mut::<SimSpeed>();
    let spare_s = settings.frame_budget.as_secs_f64() - time.outside.as_secs_f64();
    let step_s = speed.frame_duration().map(|step| step.as_secs_f64());
    let frame = plan::Frame {
        dt_s: time.dt_s,
        dropped_s: time.dropped_s,
        steps_per_second: clock.steps_per_second().into(),
        speed: if paused || exact { 0.0 } else { speed.paced_speed() },
        slack,
        budget_cap: plan::budget_cap(settings.preference, spare_s, step_s),
        max_steps: settings.max_steps_per_frame,
    };
    let plan = plan::plan(speed.carry, frame);
    speed.follow(&plan, time.dt_s + time.dropped_s, 1.0 / frame.steps_per_second);
    if paused && !exact {
        speed.end_limit();
    }
    if exact { Pace::Exact } else { Pace::Planned(plan.steps) }
}

/// Runs the steps of one frame, and returns how many of them were game steps.
fn run_batch(world: &mut World, runner: &mut StepRunner, pace: Pace) -> u64 {
    let most = match pace {
        Pace::Loading => LOADING_STEPS_PER_FRAME,
        Pace::Exact => u64::MAX,
        Pace::Planned(steps) => steps,
    };
    if most == 0 {
        FrameClock::end_batch(world, FrameClock::begin_batch(world), 0);
        return 0;
    }
    runner.begin_batch(world);
    let mut between = BetweenSteps::new(world, pace);
    let wall = world.resource::<WallClock>().clone();
    let budget = world.resource::<SimSettings>().frame_budget;
    let stopwatch = FrameClock::begin_batch(world);
    world.resource_mut::<Stepper>().index_in_batch = 0;

    let (mut steps, mut game_steps) = (0, 0);
    let mut next = between.first_step(world);
    while let Ok(mode) = next {
        let (kind, clock) = runner.run_step(world, mode);
        let stepper = world.resource_mut::<Stepper>().count_step();
        game_steps += u64::from(kind == StepKind::Game);
        steps += 1;
        let reads_clock = pace == Pace::Exact && steps % STEPS_PER_CLOCK_READING == 0;
        let exits = stepper.stops_at_exit && !world.resource::<Messages<AppExit>>().is_empty();
        if steps == most || exits || reads_clock && wall.now() - stopwatch.started >= budget {
            break;
        }
        next = between.next_step(world, clock, stepper);
    }
    between.end(world);

    if next == Err(Stop::LateJob) {
        let lost = if let Pace::Planned(planned) = pace { planned - steps } else { 0 };
        let rate = world.resource::<SimClock>().steps_per_second();
        world
            .resource_mut::<SimSpeed>()
            .wait_for(plan::Limit::JobBacklog, lost as f64 / f64::from(rate));
    }
    FrameClock::end_batch(world, stopwatch, steps);
    game_steps
}

fn game_step_is_coming(world: &World) -> bool {
    !world.resource::<Holds>().is_paused()
        && world.resource::<LifeCycle>().mode() == Mode::Game
        && world.resource::<SimClock>().loading_steps_left() == 0
}

/// After a load or a reset, timers and smoothing start afresh, at the configured speed.
pub(super) fn after_restore(_: On<Restored>, mut commands: Commands) {
    commands.queue(|world: &mut World| {
        world.resource_mut::<SimSpeed>().reset();
        world.resource_mut::<FrameClock>().forget_batch();
        virtual_time::restart_fixed_time(world);
        loading::begin(world);
    });
}
