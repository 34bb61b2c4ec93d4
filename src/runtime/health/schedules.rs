//! Which schedules are guarded, and building them where a failure can be reported.
//!
//! Bevy builds a schedule on its first run, and a panic there loses the schedule. Guarded ones
//! are built beforehand, and one that cannot be built ends the app.

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, InternedSystemSet, ScheduleLabel};
use thiserror::Error;

use super::board::{Activity, Cadence};
use super::catch::catch_panic;
use super::release::Releasers;
use super::wrap;
use crate::runtime::sealed::Sealed;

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

#[derive(Resource, Default)]
pub(crate) struct Guards {
    /// Schedules to guard at start-up.
    wanted: Vec<(InternedScheduleLabel, Cadence)>,
    installed: Vec<(InternedScheduleLabel, Cadence)>,
    pub(super) phases: Vec<(InternedSystemSet, &'static str)>,
    /// The path of the step system that is being initialised.
    pub(crate) building: Option<String>,
    pub(crate) broken: Option<BuildError>,
}

impl Guards {
    pub(crate) fn want(world: &mut World, label: impl ScheduleLabel, cadence: Cadence) {
        world.get_resource_or_init::<Self>().wanted.push((label.intern(), cadence));
    }

    pub(crate) fn covers(&self, label: InternedScheduleLabel) -> bool {
        self.installed.iter().any(|it| it.0 == label)
    }
}

/// Extends fault isolation and the profile.
pub trait HealthAppExt: Sealed {
    /// Guards a schedule of your own that you run from inside a step. The runtime's schedules and
    /// Bevy's fixed ones are guarded already.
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
        self.world_mut().get_resource_or_init::<Guards>().phases.push((set.intern(), name));
        self
    }

    fn add_releaser(&mut self, releaser: fn(&mut World, &str) -> bool) -> &mut Self {
        self.world_mut().get_resource_or_init::<Releasers>().0.push(releaser);
        self
    }
}

/// Guards and builds every schedule that was asked for.
pub(crate) fn build_all(world: &mut World) -> Result<(), BuildError> {
    for (label, cadence) in std::mem::take(&mut world.resource_mut::<Guards>().wanted) {
        let mut guards = world.resource_mut::<Guards>();
        if !guards.covers(label) {
            guards.installed.push((label, cadence));
            wrap::install(world.resource_mut::<Schedules>().entry(label), cadence);
            build(world, label)?;
        }
    }
    world.resource::<Guards>().broken.clone().map_or(Ok(()), Err)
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
            .map_err(|it| it.to_string(schedule.graph(), world))?;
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
    for key in systems.iter().map(|it| it.0).collect::<Vec<_>>() {
        if let Some(system) = systems.get_mut(key) {
            world.resource_mut::<Guards>().building = Some(system.name().to_string());
            system.initialize(world);
        }
    }
    world.resource_mut::<Guards>().building = None;
}

/// Two of this crate's systems that touch the same data in no fixed order, if there are such.
fn own_ambiguity(schedule: &Schedule) -> Option<String> {
    let own_name = |key| {
        let name = schedule.systems().ok()?.find(|it| it.0 == key)?.1.name().to_string();
        (name.starts_with("bevy_simloop::") && !name.contains("::tests::")).then_some(name)
    };
    schedule.graph().conflicting_systems().iter().find_map(|&(first, second, _)| {
        Some(format!("{} and {} run in no fixed order", own_name(first)?, own_name(second)?))
    })
}

/// Runs a guarded schedule. One with no systems costs only the look-up.
#[inline]
pub(crate) fn run_guarded(world: &mut World, label: InternedScheduleLabel) {
    run_all_guarded(world, &[label]);
}

/// Runs guarded schedules in order. Empty ones that follow each other share a resource look-up.
#[inline]
pub(crate) fn run_all_guarded(world: &mut World, labels: &[InternedScheduleLabel]) {
    let mut labels = labels.iter();
    while labels.len() > 0 {
        let schedules = world.resource::<Schedules>();
        let Some((label, changed)) = labels.find_map(|&label| {
            let schedule = schedules.get(label).filter(|it| !it.graph().systems.is_empty())?;
            Some((label, schedule.is_changed()))
        }) else {
            return;
        };
        if !changed || build(world, label).is_ok() {
            world.run_schedule(label);
        }
    }
}
