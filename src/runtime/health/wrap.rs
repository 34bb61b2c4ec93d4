//! Puts guards into a schedule: a build pass that wraps every system, whoever added it and
//! whenever, and an executor that catches what goes wrong in run conditions.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::atomic::AtomicU64;

use bevy_ecs::error::{ErrorContext, match_severity};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::graph::{DiGraph, Direction};
use bevy_ecs::schedule::{
    FixedBitSet, FlattenedDependencies, NodeId, ScheduleBuildError, ScheduleBuildPass,
    ScheduleGraph, SingleThreadedExecutor, SystemExecutor, SystemKey, SystemSchedule, SystemSetKey,
    SystemWithAccess, Systems,
};
use bevy_platform::collections::{HashMap, HashSet};
use bevy_platform::hash::FixedHasher;
use indexmap::IndexSet;

use super::board::{Activity, Cadence, Slot};
use super::catch::{catch_panic, describe};
use super::faults::Faults;
use super::guard::Guard;
use super::schedules::{Critical, Guards, Manager};

pub(super) fn install(schedule: &mut Schedule, cadence: Cadence) {
    let name = format!("{:?}", schedule.label());
    schedule
        .set_executor(Executor { inner: SingleThreadedExecutor::new(), schedule: name.clone() })
        .add_build_pass(Wrap {
            schedule: name,
            cadence,
            wrapped: HashSet::new(),
            names: HashMap::new(),
        })
        // Any change makes a schedule that was already built go through its passes again.
        .configure_sets(Critical);
}

#[derive(Debug)]
struct Wrap {
    schedule: String,
    cadence: Cadence,
    wrapped: HashSet<SystemKey>,
    /// How many systems have each name.
    names: HashMap<String, u32>,
}

impl Wrap {
    fn slot(&mut self, world: &World, graph: &ScheduleGraph, key: SystemKey, name: String) -> Slot {
        let number = self.names.entry(name.clone()).or_default();
        *number += 1;
        let mut slot = Slot {
            name: if *number == 1 { name } else { format!("{name} #{number}") },
            schedule: self.schedule.clone(),
            cadence: self.cadence,
            manager: None,
            phase: None,
            critical: false,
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
            slot.critical |= any.is::<Critical>();
            slot.manager = slot.manager.or(any.downcast_ref::<Manager>().map(|it| it.0));
            slot.phase = slot.phase.or(phases.iter().find(|it| &*it.0 == set).map(|it| it.1));
        }
        slot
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
        _: FlattenedDependencies<'_>,
    ) -> Result<(), ScheduleBuildError> {
        let new: Vec<(SystemKey, String)> = (graph.systems.iter())
            .filter(|(_, system, _)| system.system_type() != TypeId::of::<ApplyDeferred>())
            .filter(|&(key, ..)| self.wrapped.insert(key))
            .map(|(key, system, _)| (key, system.name().to_string()))
            .collect();
        for (key, name) in new {
            let slot = self.slot(world, graph, key, name);
            let board = world.resource::<Activity>().0.clone();
            let Some(place) = graph.systems.get_mut(key) else { continue };
            let inner = std::mem::replace(place, SystemWithAccess::new(Box::new(ApplyDeferred)));
            // Only `Systems::initialize` can record a system's access, so the guard passes
            // through a list of its own on the way in.
            let mut list = Systems::default();
            let guard = list.insert(Box::new(Guard::new(inner, slot, board)), Vec::new());
            list.initialize(world);
            if let Some(guard) = list.get_mut(guard) {
                std::mem::swap(place, guard);
            }
        }
        Ok(())
    }
}

thread_local! {
    /// Failed run conditions, by name and message. An error handler has no other way out.
    static FAILED: RefCell<Vec<(String, String)>> = const { RefCell::new(Vec::new()) };
}

fn note_failed_condition(mut error: BevyError, context: ErrorContext) {
    // Guards pass on only errors that are too mild to be faults.
    if matches!(context, ErrorContext::System { .. }) {
        return match_severity(error, context);
    }
    let message = match error.take_payload() {
        Some(panic) => describe(&*panic),
        None => error.to_string().trim_end().to_owned(),
    };
    FAILED.with_borrow_mut(|failed| failed.push((context.name().to_string(), message)));
}

/// Bevy's single-threaded executor, with an error handler that never unwinds. A run condition
/// that fails counts as false.
struct Executor {
    inner: SingleThreadedExecutor,
    schedule: String,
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
        let escaped =
            catch_panic(|| self.inner.run(schedule, world, skip, note_failed_condition)).err();
        if escaped.is_none() && FAILED.with_borrow(Vec::is_empty) {
            return;
        }
        let escaped = escaped.map(|panic| ("the executor".to_owned(), panic));
        for (who, message) in FAILED.take().into_iter().chain(escaped) {
            Faults::report_now(world, &who, &self.schedule, &message);
        }
    }

    fn set_apply_final_deferred(&mut self, apply: bool) {
        self.inner.set_apply_final_deferred(apply);
    }
}
