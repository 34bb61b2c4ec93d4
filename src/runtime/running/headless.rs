//! Real time without a window: a runner that sleeps to a deadline, and catches up after a long
//! tick instead of losing the time.

use std::time::{Duration, Instant};

use bevy_app::{App, AppExit, Plugin};
use bevy_time::TimeUpdateStrategy;

use super::signals::SignalPlugin;
use crate::runtime::command::queue::CommandQueue;
use crate::runtime::jobs::wall_clock::WallClock;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::exact::Stepper;
use crate::runtime::stepping::frame_clock::{FedTime, FrameClock};
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::plan::hard_cap;
use crate::runtime::stepping::run::{RunError, SimAppExt, can_go_on};
use crate::runtime::stepping::settings::SimSettings;
use crate::runtime::stepping::speed::SimSpeed;
use crate::runtime::stepping::start_stop::shut_down;

/// At high speeds, waking for every step would cost more than the steps do.
const SHORTEST_SLEEP_S: f64 = 0.002;
/// Per-frame systems still run this often while nothing else does.
const LONGEST_SLEEP_S: f64 = 0.1;

/// Makes `App::run` run in real time at the selected speed, until `AppExit`, SIGINT or SIGTERM.
/// It is no part of [`SimLoopPlugins`](crate::SimLoopPlugins), which leave the runner alone.
///
/// ```
/// # use bevy_simloop::{commands::Quit, prelude::*};
/// let mut app = bevy_app::App::new();
/// app.add_plugins((SimLoopPlugins, HeadlessPlugin));
/// app.world_mut().resource_mut::<Agenda>().at_tick(0, Quit);
/// assert!(app.run().is_success());
/// ```
#[derive(Default, Debug)]
pub struct HeadlessPlugin;

impl Plugin for HeadlessPlugin {
    fn build(&self, app: &mut App) {
        if !app.is_plugin_added::<SignalPlugin>() {
            app.add_plugins(SignalPlugin);
        }
        app.set_runner(|mut app| run_headless(&mut app));
    }
}

/// The loop of [`HeadlessPlugin`], for callers that want the app back afterwards.
pub fn run_headless(app: &mut App) -> AppExit {
    let mut pacer = Pacer::default();
    let exit = match app.start_simulation() {
        Err(_) => AppExit::error(),
        Ok(()) => loop {
            match app.should_exit() {
                Some(exit) => break exit,
                None => pacer.frame(app),
            }
        },
    };
    shut_down(app.world_mut());
    exit
}

/// Paces frames against the [`WallClock`]. It keeps up to one tick of debt, feeds it to the plan
/// in slices that a frame may run, and sleeps only when no step is owed.
#[derive(Debug, Default)]
pub struct Pacer {
    last: Option<Instant>,
    debt_s: f64,
}

impl Pacer {
    /// Sleeps until a step is due or a command arrives, and then runs one frame.
    pub fn frame(&mut self, app: &mut App) {
        let world = app.world_mut();
        let (wall, clock) = (world.resource::<WallClock>().clone(), *world.resource::<SimClock>());
        let flat_out = clock.loading_steps_left() > 0 || world.resource::<Stepper>().owed() > 0;
        let holds = world.resource::<Holds>();
        let flat_out = flat_out && !holds.paused_by().iter().any(Hold::stops_exact_steps);
        let speed = world.resource::<SimSpeed>();
        let flat_out = flat_out && !speed.stands_still();
        let paced = !holds.is_paused() && !flat_out && speed.paced_speed() > 0.0;
        let rate = f64::from(clock.steps_per_second()) * speed.paced_speed();

        let before = wall.now();
        self.debt_s += self.last.map_or(0.0, |last| (before - last).as_secs_f64());
        let due_in_s =
            if paced { (1.0 - speed.frame_time()) / rate - self.debt_s } else { f64::MAX };
        // A step that is due, but waits for a job, is not worth spinning for.
        let waits = speed.frame_time() >= 1.0 && self.debt_s < SHORTEST_SLEEP_S;
        if !flat_out && (due_in_s > 0.0 || waits) {
            // Waking a rounding error too early would cost a frame with no step in it.
            let sleep_s = (due_in_s + 1e-6).clamp(SHORTEST_SLEEP_S, LONGEST_SLEEP_S);
            let sleep = Duration::from_secs_f64(sleep_s);
            wall.sleep(sleep, &world.resource::<CommandQueue>().wake_up);
        }
        let now = wall.now();
        self.last = Some(now);
        self.debt_s += (now - before).as_secs_f64();

        let mut fed = FedTime { idle: now - before, ..FedTime::default() };
        if paced {
            let cap =
                hard_cap(speed.paced_speed(), world.resource::<SimSettings>().max_steps_per_frame);
            // Half a step more than the cap still rounds down to it.
            fed.dt_s = self.debt_s.min((cap + 0.5 - speed.frame_time()) / rate);
            fed.dropped_s = (self.debt_s - fed.dt_s - clock.tick_s()).max(0.0);
            self.debt_s -= fed.dt_s + fed.dropped_s;
        } else {
            // Time spent paused or flat out is owed to nobody.
            self.debt_s = 0.0;
        }
        world.resource_mut::<FrameClock>().feed(fed);
        if wall.is_hand_fed() {
            world.insert_resource(TimeUpdateStrategy::ManualInstant(now));
        }
        app.update();
    }

    /// Runs the loading steps that are left, and then exactly `steps` more, at the selected speed.
    /// Any hold ends the run with an error.
    pub fn run_steps(&mut self, app: &mut App, steps: u64) -> Result<(), RunError> {
        app.run_steps(0)?;
        app.world_mut().resource_mut::<Stepper>().allow(Some(steps));
        let mut result = Ok(());
        while result.is_ok() && app.world().resource::<Stepper>().allowed() != Some(0) {
            let held = app.world().resource::<Holds>().paused_by().first().cloned();
            result = can_go_on(app).and(held.map_or(Ok(()), |hold| Err(RunError::Held(hold))));
            if result.is_ok() {
                self.frame(app);
            }
        }
        app.world_mut().resource_mut::<Stepper>().allow(None);
        result
    }
}
