//! Puts guards into a schedule: a build pass that wraps every system, whoever added it and
//! whenever, and an executor that catches what goes wrong in run conditions.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicBool, AtomicU64};

use bevy_ecs::error::ErrorContext;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::graph::{DiGraph, Direction};
use bevy_ecs::schedule::{
    FixedBitSet, FlattenedDependencies, InternedScheduleLabel, NodeId, ScheduleBuildError,
    ScheduleBuildPass, ScheduleGraph, SingleThreadedExecutor, SystemExecutor, SystemKey,
    SystemSchedule, SystemSetKey, SystemWithAccess, Systems,
};
use bevy_ecs::system::ScheduleSystem;
use bevy_platform::collections::{HashMap, HashSet};
use bevy_platform::hash::FixedHasher;
use indexmap::IndexSet;

use super::activity::{Activity, Cadence, GuardedSystem};
use super::faults::Faults;
use super::guard::Guard;
use super::schedules::{Critical, Guards, Manager};
use super::{conditions, nested};
use crate::runtime::save::system_paths::released_name;
use crate::runtime::unwind::catch::catch_panic;
use crate::runtime::unwind::incidents::{Mark, note, with_own_handler};

/// Adds a build pass that comes after the guards', and returns what must follow each run.
pub(crate) type Extension = fn(&mut Schedule) -> AfterRun;
pub(crate) type AfterRun = Box<dyn Fn(&mut World) + Send + Sync>;

pub(super) fn install(schedule: &mut Schedule, cadence: Cadence, extension: Option<Extension>) {
    let label = schedule.label();
    schedule.add_build_pass(Wrap { label, cadence: Some(cadence) });
    let after_run = extension.map(|extend| extend(schedule));
    schedule
        .set_executor(Executor { inner: SingleThreadedExecutor::new(), label, after_run })
        // Any change makes a schedule that was already built go through its passes again.
        .configure_sets(Critical);
}

/// Leaves the schedule as it is, unless it comes to be built inside a step.
pub(super) fn install_if_nested(schedule: &mut Schedule) {
    schedule.add_build_pass(Wrap { label: schedule.label(), cadence: None });
}

#[derive(Debug)]
struct Wrap {
    label: InternedScheduleLabel,
    /// There is none for a schedule that nobody has asked to guard.
    cadence: Option<Cadence>,
}

/// The systems of one schedule that have their guards. They outlast the pass, which a later
/// [`install`] replaces.
#[derive(Default)]
pub(super) struct Wrapped {
    keys: HashSet<SystemKey>,
    /// How many systems have each name.
    names: HashMap<String, u32>,
}

impl Wrapped {
    /// The name for the system `key`, unless it has its guard already.
    fn admit(&mut self, key: SystemKey, path: &str) -> Option<String> {
        let name = self.keys.insert(key).then(|| released_name(path))?;
        let number = self.names.entry(name.clone()).or_default();
        *number += 1;
        Some(if *number == 1 { name } else { format!("{name} #{number}") })
    }
}

impl Wrap {
    fn describe(
        &self,
        world: &World,
        graph: &ScheduleGraph,
        key: SystemKey,
        name: String,
    ) -> GuardedSystem {
        let mut system = GuardedSystem {
            name,
            schedule: format!("{:?}", self.label),
            cadence: self.cadence.unwrap_or(Cadence::Step),
            manager: None,
            phase: None,
            critical: false,
            quarantined: AtomicBool::new(false),
            failing: AtomicBool::new(false),
            runs_beside: AtomicBool::new(false),
            runs: AtomicU64::new(0),
            total_ns: AtomicU64::new(0),
            longest_ns: AtomicU64::new(0),
        };
        let phases = &world.resource::<Guards>().phases;
        let mut nodes = vec![NodeId::System(key)];
        while let Some(node) = nodes.pop() {
            nodes.extend(graph.hierarchy().neighbors_directed(node, Direction::Incoming));
            let Some(set) = node.as_set().and_then(|set| graph.system_sets.get(set)) else {
                continue;
            };
            let any: &dyn Any = set;
            system.critical |= any.is::<Critical>();
            system.manager =
                system.manager.or(any.downcast_ref::<Manager>().map(|manager| manager.0));
            system.phase = system
                .phase
                .or(phases.iter().find_map(|&(phase, name)| (&*phase == set).then_some(name)));
        }
        world.resource::<Faults>().tell_guard(&system);
        system
    }
}

impl ScheduleBuildPass for Wrap {
    type EdgeOptions = Self;

    fn add_dependency(&mut self, _: NodeId, _: NodeId, _: Option<&Self>) {}

    fn collapse_set(
        &mut self,
        _: SystemSetKey,
        _: &IndexSet<SystemKey, FixedHasher>,
        _: &DiGraph<NodeId>,
    ) -> impl Iterator<Item = (NodeId, NodeId)> {
        std::iter::empty()
    }

    fn build(
        &mut self,
        world: &mut World,
        graph: &mut ScheduleGraph,
        dependencies: FlattenedDependencies<'_>,
    ) -> Result<(), ScheduleBuildError> {
        if self.cadence.is_none() {
            if !nested::is_inside_step(world) {
                return Ok(());
            }
            nested::order_conflicts(graph, dependencies);
            conditions::watch(world, graph, self.label);
        }
        let mut guards = world.resource_mut::<Guards>();
        let wrapped = guards.wrapped.entry(self.label).or_default();
        let new: Vec<(SystemKey, String)> = (graph.systems.iter())
            .filter(|(_, system, _)| system.system_type() != TypeId::of::<ApplyDeferred>())
            .filter_map(|(key, system, _)| Some((key, wrapped.admit(key, &system.name())?)))
            .collect();
        for (key, name) in new {
            let system = self.describe(world, graph, key, name);
            let activity = world.resource::<Activity>().0.clone();
            let Some(place) = graph.systems.get_mut(key) else { continue };
            wrap_in_place(world, place, |inner| Box::new(Guard::new(inner, system, activity)));
        }
        Ok(())
    }
}

/// Replaces the system at `place` by the wrapper that `wrap` makes of it.
pub(crate) fn wrap_in_place(
    world: &mut World,
    place: &mut SystemWithAccess,
    wrap: impl FnOnce(SystemWithAccess) -> ScheduleSystem,
) {
    let inner = std::mem::replace(place, SystemWithAccess::new(Box::new(ApplyDeferred)));
    // Only `Systems::initialize` can record a system's access, so the wrapper passes through a list
    // of its own on the way in.
    let mut list = Systems::default();
    let key = list.insert(wrap(inner), Vec::new());
    list.initialize(world);
    if let Some(wrapper) = list.get_mut(key) {
        std::mem::swap(place, wrapper);
    }
}

/// Bevy's single-threaded executor, with an error handler that never unwinds. A run condition
/// that fails counts as false.
struct Executor {
    inner: SingleThreadedExecutor,
    label: InternedScheduleLabel,
    after_run: Option<AfterRun>,
}

impl SystemExecutor for Executor {
    fn init(&mut self, schedule: &SystemSchedule) {
        self.inner.init(schedule);
    }

    fn run(
        &mut self,
        schedule: &mut SystemSchedule,
        world: &mut World,
        skip: Option<&FixedBitSet>,
        _: fn(BevyError, ErrorContext),
    ) {
        with_own_handler(world, &mut |world| {
            let mark = Mark::now();
            let escaped = catch_panic(|| self.inner.run(schedule, world, skip, note)).err();
            self.after_run.iter().for_each(|after_run| after_run(world));
            if !mark.is_clean() {
                let conditions = mark.take_conditions();
                let other = mark.take_failure(escaped);
                let other = other.map(|failure| ("the executor".to_owned(), failure.message));
                for (who, message) in conditions.into_iter().chain(other) {
                    Faults::report_now(world, &who, &format!("{:?}", self.label), &message);
                }
            }
        });
    }

    fn set_apply_final_deferred(&mut self, apply: bool) {
        self.inner.set_apply_final_deferred(apply);
    }
}
