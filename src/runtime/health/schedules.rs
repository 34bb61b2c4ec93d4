//! Which schedules are guarded, and building them where a failure can be reported.
//!
//! Bevy builds a schedule on its first run, and a panic there loses the schedule. Guarded ones
//! are built beforehand, and one that cannot be built ends the app.

use std::sync::atomic::Ordering::Relaxed;

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, InternedSystemSet, ScheduleLabel};
use bevy_ecs::system::SystemAccess;
use bevy_platform::collections::HashMap;
use thiserror::Error;

use super::activity::{Activity, Cadence, GuardedSystem};
use super::wrap::{self, Extension, Wrapped};
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::system_paths::released_name;
use crate::runtime::sealed::Sealed;
use crate::runtime::unwind::catch::catch_panic;

/// A named set of systems that start, and are quarantined, together. Put it in order with
/// [`add_manager`](crate::ManagerAppExt::add_manager), and its systems in it with `in_set`.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Manager(pub &'static str);

/// Systems that the world cannot run without. A fault in one halts it, whatever the policy.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Critical;

/// A schedule of the simulation cannot be built, so the app cannot run.
#[derive(Error, Clone, Debug, PartialEq, Eq)]
#[error("the schedule {schedule} cannot be built: {cause}")]
#[non_exhaustive]
pub struct BuildError {
    /// The schedule's label.
    pub schedule: String,
    /// What is wrong with it.
    pub cause: String,
}

/// It gets a system as "name in schedule", and that system's access.
type Tracer = fn(&mut World, String, &SystemAccess);

#[derive(Resource, Default)]
pub(crate) struct Guards {
    /// Schedules to guard at start-up.
    wanted: Vec<(InternedScheduleLabel, Cadence)>,
    installed: Vec<(InternedScheduleLabel, Cadence)>,
    pub(super) wrapped: HashMap<InternedScheduleLabel, Wrapped>,
    tracer: Option<Tracer>,
    /// It is applied to each schedule of a step that is guarded from now on.
    pub(crate) extend_steps: Option<Extension>,
    pub(super) phases: Vec<(InternedSystemSet, &'static str)>,
    /// These end the quarantines that plugins keep themselves.
    pub(crate) releasers: Vec<fn(&mut World, &str) -> bool>,
    /// The path of the step system that is being initialised.
    pub(crate) building: Option<String>,
    pub(crate) broken: Option<BuildError>,
}

impl Guards {
    pub(crate) fn want(world: &mut World, label: impl ScheduleLabel, cadence: Cadence) {
        world.resource_or_default::<Self>().wanted.push((label.intern(), cadence));
    }

    /// The error of the schedule that could not be built, if there is one.
    pub(crate) fn check_built(world: &World) -> Result<(), BuildError> {
        world.resource::<Self>().broken.clone().map_or(Ok(()), Err)
    }

    /// Calls `tracer` after each run of a step's system, and again after its commands.
    pub(crate) fn trace_with(world: &mut World, tracer: Tracer) {
        world.resource_mut::<Self>().tracer = Some(tracer);
        let activity = world.resource::<Activity>();
        activity.0.tracing.store(true, Relaxed);
        activity.raise_epoch();
    }

    pub(super) fn trace(world: &mut World, system: &GuardedSystem, access: &SystemAccess) {
        if let Some(tracer) = world.resource::<Self>().tracer
            && system.cadence == Cadence::Step
        {
            tracer(world, format!("{} in {}", system.name, system.schedule), access);
        }
    }

    /// Prepares every schedule that is not guarded for being run inside a step.
    pub(crate) fn watch_other_schedules(world: &mut World) {
        let installed = world.resource::<Self>().installed.clone();
        for (_, schedule) in world.resource_mut::<Schedules>().iter_mut() {
            if installed.iter().all(|&(label, _)| label != schedule.label()) {
                wrap::install_if_nested(schedule);
            }
        }
    }

    pub(crate) fn covers(&self, label: InternedScheduleLabel) -> bool {
        self.installed.iter().any(|&(installed, _)| installed == label)
    }
}

/// Extends fault isolation and the profile.
///
/// ```
/// # use bevy_ecs::{prelude::*, schedule::ScheduleLabel};
/// # use bevy_simloop::{Harness, prelude::*};
/// #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
/// struct Weather;
///
/// let mut sim = Harness::new();
/// sim.guard_schedule(Weather)
///     .add_systems(Weather, || -> Result { Err("no clouds".into()) })
///     .add_systems(Tick, |world: &mut World| world.run_schedule(Weather));
/// sim.run_ticks(1)?;
/// assert_eq!(sim.get::<Faults>().iter().next().unwrap().place, "Weather");
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub trait HealthAppExt: Sealed {
    /// Makes a schedule that a step runs one of the simulation's own: it is built at start-up, runs
    /// on the stepping thread, and its [`StepReader`](crate::StepReader)s are saved. Without this,
    /// it gets its guards when a step first runs it.
    fn guard_schedule(&mut self, label: impl ScheduleLabel) -> &mut Self;

    /// Adds up the time of the systems in `set` under `name` in the profile.
    fn profile_phase(&mut self, set: impl SystemSet, name: &'static str) -> &mut Self;

    /// Lets the `release` command end a quarantine that a plugin keeps itself. `releaser` gets the
    /// name, and says whether it released anything.
    fn add_releaser(&mut self, releaser: fn(&mut World, &str) -> bool) -> &mut Self;
}

impl HealthAppExt for App {
    fn guard_schedule(&mut self, label: impl ScheduleLabel) -> &mut Self {
        Guards::want(self.world_mut(), label, Cadence::Step);
        self
    }

    fn profile_phase(&mut self, set: impl SystemSet, name: &'static str) -> &mut Self {
        self.resource_or_default::<Guards>().phases.push((set.intern(), name));
        self
    }

    fn add_releaser(&mut self, releaser: fn(&mut World, &str) -> bool) -> &mut Self {
        self.resource_or_default::<Guards>().releasers.push(releaser);
        self
    }
}

/// Guards and builds every schedule that was asked for.
pub(crate) fn build_all(world: &mut World) -> Result<(), BuildError> {
    for (label, cadence) in std::mem::take(&mut world.resource_mut::<Guards>().wanted) {
        let mut guards = world.resource_mut::<Guards>();
        if !guards.covers(label) {
            guards.installed.push((label, cadence));
            let extension = guards.extend_steps.filter(|_| cadence == Cadence::Step);
            wrap::install(world.resource_mut::<Schedules>().entry(label), cadence, extension);
            build(world, label)?;
        }
    }
    Guards::check_built(world)
}

#[cold]
fn build(world: &mut World, label: InternedScheduleLabel) -> Result<(), BuildError> {
    let guards = world.resource::<Guards>();
    if let Some(broken) = &guards.broken {
        return Err(broken.clone());
    }
    let in_step = guards.installed.contains(&(label, Cadence::Step));
    let built = world.schedule_scope(label, |world, schedule| {
        if in_step {
            catch_panic(|| initialize_by_name(world, schedule))?;
        }
        catch_panic(|| schedule.initialize(world))?
            .map_err(|error| error.to_string(schedule.graph(), world))?;
        own_ambiguity(schedule).map_or(Ok(()), Err)
    });
    built.map_err(|cause| {
        let error = BuildError { schedule: format!("{label:?}"), cause: cause.trim().to_owned() };
        tracing::error!("{error}");
        world.resource_mut::<Guards>().broken = Some(error.clone());
        world.resource::<Activity>().raise_epoch();
        world.write_message(AppExit::error());
        error
    })
}

/// Initialises the new systems one by one, so that their parameters can learn whose they are.
fn initialize_by_name(world: &mut World, schedule: &mut Schedule) {
    let systems = &mut schedule.graph_mut().systems;
    for key in systems.iter().map(|(key, ..)| key).collect::<Vec<_>>() {
        if let Some(system) = systems.get_mut(key) {
            world.resource_mut::<Guards>().building =
                Some(released_name(&system.name().to_string()));
            system.initialize(world);
        }
    }
    world.resource_mut::<Guards>().building = None;
}

/// Two of this crate's systems that touch the same data in no fixed order, if there are such.
fn own_ambiguity(schedule: &Schedule) -> Option<String> {
    let own_name = |key| {
        let name = schedule.systems().ok()?.find(|&(other, _)| other == key)?.1.name().to_string();
        (name.starts_with("bevy_simloop::") && !name.contains("::tests::")).then_some(name)
    };
    schedule.graph().conflicting_systems().iter().find_map(|&(first, second, _)| {
        Some(format!("{} and {} run in no fixed order", own_name(first)?, own_name(second)?))
    })
}

/// The schedule with this label, unless it has no systems.
#[inline]
pub(crate) fn with_systems(
    schedules: &Schedules,
    label: InternedScheduleLabel,
) -> Option<&Schedule> {
    schedules.get(label).filter(|schedule| !schedule.graph().systems.is_empty())
}

/// Runs a guarded schedule. One with no systems costs only the look-up.
///
/// Unlike `World::run_schedule`, this does not mark `Schedules` as changed. So a change there means
/// that a schedule may have gained systems.
pub(crate) fn run_guarded(world: &mut World, label: InternedScheduleLabel) {
    let schedules = world.resource::<Schedules>();
    let Some(changed) = with_systems(schedules, label).map(Schedule::is_changed) else { return };
    if changed && build(world, label).is_err() {
        return;
    }
    let mut schedules = world.resource_mut::<Schedules>();
    let Some(mut schedule) = schedules.bypass_change_detection().remove_temporarily(label) else {
        return;
    };
    schedule.run(world);
    if world.resource_mut::<Schedules>().bypass_change_detection().reinsert(schedule).is_some() {
        tracing::warn!("what was added to the schedule {label:?} while it ran has been dropped");
    }
}
