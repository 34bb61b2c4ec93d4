//! Time per system, per phase and per step. It is off until asked for.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bevy_ecs::prelude::*;
use hdrhistogram::Histogram;

use super::board::Activity;
use super::schedules::Guards;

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
#[derive(Resource, Debug)]
pub struct Profile {
    activity: Activity,
    step_ns: Histogram<u64>,
    longest_step: Duration,
}

impl FromWorld for Profile {
    fn from_world(world: &mut World) -> Self {
        const AN_HOUR_NS: u64 = 3_600_000_000_000;
        Self {
            activity: world.get_resource_or_init::<Activity>().clone(),
            step_ns: Histogram::new_with_max(AN_HOUR_NS, 2).expect("the bounds are constants"),
            longest_step: Duration::ZERO,
        }
    }
}

impl Profile {
    /// Starts timing from zero. It costs two clock readings for each system run.
    pub fn start(&mut self) {
        for slot in self.activity.0.slots().iter() {
            for figure in [&slot.runs, &slot.total_ns, &slot.longest_ns] {
                figure.store(0, Relaxed);
            }
        }
        self.step_ns.reset();
        self.longest_step = Duration::ZERO;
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
        let mut systems: Vec<SystemTime> = (self.activity.0.slots().iter())
            .filter(|slot| slot.runs.load(Relaxed) > 0)
            .map(|slot| SystemTime {
                name: slot.name.clone(),
                schedule: slot.schedule.clone(),
                phase: slot.phase,
                runs: slot.runs.load(Relaxed),
                total: Duration::from_nanos(slot.total_ns.load(Relaxed)),
                longest: Duration::from_nanos(slot.longest_ns.load(Relaxed)),
            })
            .collect();
        systems.sort_by_key(|system| std::cmp::Reverse(system.total));
        systems
    }

    /// Each phase of `world` with the total time of its systems, in the order of registration.
    pub fn phases(world: &World) -> Vec<(&'static str, Duration)> {
        let systems = world.resource::<Self>().systems();
        let total =
            |phase| systems.iter().filter(move |it| it.phase == Some(phase)).map(|it| it.total);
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
        Duration::from_nanos(self.step_ns.value_at_quantile(quantile)).min(self.longest_step)
    }

    pub(crate) fn record_step(&mut self, time: Duration) {
        self.step_ns.saturating_record(time.as_nanos() as u64);
        self.longest_step = self.longest_step.max(time);
    }
}
