//! Time per system, per phase and per step. It is off until asked for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use hdrhistogram::Histogram;

use super::activity::Activity;
use super::schedules::Guards;
use super::spans::{self, Work};
use crate::runtime::resources::DefaultResources;

/// The time that one system took, the commands that it queued included.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SystemTime {
    /// The system's name.
    pub name: String,
    /// Its schedule.
    pub schedule: String,
    /// The [phase](crate::HealthAppExt::profile_phase) that it is in.
    pub phase: Option<&'static str>,
    /// How often it ran.
    pub runs: u64,
    /// All its runs together.
    pub total: Duration,
    /// Its longest run.
    pub longest: Duration,
}

/// Wall time taken by guarded systems and by steps, since profiling was last started.
///
/// ```
/// # use bevy_simloop::{Harness, Profile, prelude::*};
/// fn mill() {}
/// let mut sim = Harness::new();
/// sim.add_systems(Tick, mill);
/// sim.get_mut::<Profile>().start();
/// sim.run_ticks(4)?;
/// let systems = sim.get::<Profile>().systems();
/// assert!(systems.iter().any(|system| system.name.ends_with("mill") && system.runs == 4));
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
#[derive(Resource, Debug)]
pub struct Profile {
    activity: Activity,
    steps: Times,
    ticks: Times,
}

/// How long the steps, or the ticks, have taken.
#[derive(Debug)]
struct Times {
    nanoseconds: Histogram<u64>,
    longest: Duration,
}

impl Times {
    fn new() -> Self {
        const AN_HOUR_NS: u64 = 3_600_000_000_000;
        let nanoseconds = Histogram::new_with_max(AN_HOUR_NS, 2).expect("the bounds are constants");
        Self { nanoseconds, longest: Duration::ZERO }
    }

    fn record(&mut self, time: Duration) {
        self.nanoseconds.saturating_record(time.as_nanos() as u64);
        self.longest = self.longest.max(time);
    }

    fn at(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.nanoseconds.value_at_quantile(quantile)).min(self.longest)
    }
}

impl FromWorld for Profile {
    fn from_world(world: &mut World) -> Self {
        let activity = world.resource_or_default::<Activity>().clone();
        Self { activity, steps: Times::new(), ticks: Times::new() }
    }
}

impl Profile {
    /// Starts timing from zero. It costs two clock readings for each system run.
    pub fn start(&mut self) {
        for system in self.activity.0.systems().iter() {
            for figure in [&system.runs, &system.total_ns, &system.longest_ns] {
                figure.store(0, Relaxed);
            }
        }
        (self.steps, self.ticks) = (Times::new(), Times::new());
        self.activity.0.profiling.store(true, Relaxed);
    }

    /// Stops timing, and keeps the figures.
    pub fn stop(&mut self) {
        self.activity.0.profiling.store(false, Relaxed);
    }

    /// Whether time is being taken.
    pub fn is_running(&self) -> bool {
        self.activity.0.profiling.load(Relaxed)
    }

    /// The systems that ran, the costliest first.
    pub fn systems(&self) -> Vec<SystemTime> {
        let mut systems: Vec<SystemTime> = (self.activity.0.systems().iter())
            .filter(|system| system.runs.load(Relaxed) > 0)
            .map(|system| SystemTime {
                name: system.name.clone(),
                schedule: system.schedule.clone(),
                phase: system.phase,
                runs: system.runs.load(Relaxed),
                total: Duration::from_nanos(system.total_ns.load(Relaxed)),
                longest: Duration::from_nanos(system.longest_ns.load(Relaxed)),
            })
            .collect();
        systems.sort_by_key(|system| std::cmp::Reverse(system.total));
        systems
    }

    /// Each phase of `world` with the total time of its systems, in the order of registration.
    pub fn phases(world: &World) -> Vec<(&'static str, Duration)> {
        let systems = world.resource::<Self>().systems();
        let total = |phase| {
            let in_phase = systems.iter().filter(move |system| system.phase == Some(phase));
            in_phase.map(|system| system.total)
        };
        world
            .resource::<Guards>()
            .phases
            .iter()
            .map(|&(_, name)| (name, total(name).sum()))
            .collect()
    }

    /// The time within which the share `quantile` of steps ended, ticks included, to within 1%.
    /// 1 gives the longest step exactly.
    pub fn step_time(&self, quantile: f64) -> Duration {
        self.steps.at(quantile)
    }

    /// Like [`step_time`](Self::step_time), for the ticks alone.
    pub fn tick_time(&self, quantile: f64) -> Duration {
        self.ticks.at(quantile)
    }

    /// Notes that the step with the index `frame` ends now.
    pub(crate) fn record_step(&mut self, frame: u64, started: Instant) {
        self.steps.record(started.elapsed());
        spans::note(Work::Step(frame), started);
    }

    /// Notes that the tick after `ticks_done` ends now.
    pub(crate) fn record_tick(&mut self, ticks_done: u64, started: Instant) {
        self.ticks.record(started.elapsed());
        spans::note(Work::Tick(ticks_done + 1), started);
    }
}
