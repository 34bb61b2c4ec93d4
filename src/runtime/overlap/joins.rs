//! A build pass that puts the stand-ins into a schedule, and finds which systems are joined.

use std::any::TypeId;
use std::sync::Arc;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::graph::{DiGraph, Direction};
use bevy_ecs::schedule::{
    ConditionWithAccess, FixedBitSet, FlattenedDependencies, NodeId, ScheduleBuildError,
    ScheduleBuildPass, ScheduleGraph, SystemKey, SystemSetKey, SystemWithAccess,
};
use bevy_ecs::system::SystemAccess;
use bevy_platform::hash::FixedHasher;
use indexmap::IndexSet;

use super::stand_ins::{BeforeConditions, StandIn};
use super::waiting::{Member, Waiting};
use crate::runtime::command::queue::CommandSender;
use crate::runtime::health::wrap::wrap_in_place;
use crate::runtime::pool::Pool;

pub(super) struct FindJoins {
    waiting: Arc<Waiting>,
    /// A system's number is its place here, and stays the same when the schedule is built again.
    systems: Vec<SystemKey>,
    /// Likewise for each system or set that has run conditions.
    conditioned: Vec<NodeId>,
}

impl std::fmt::Debug for FindJoins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FindJoins").finish_non_exhaustive()
    }
}

impl FindJoins {
    pub(super) fn new(waiting: Arc<Waiting>) -> Self {
        Self { waiting, systems: Vec::new(), conditioned: Vec::new() }
    }

    fn number(&self, key: SystemKey) -> Option<usize> {
        self.systems.iter().position(|&known| known == key)
    }

    fn add_stand_in(&mut self, world: &mut World, graph: &mut ScheduleGraph, key: SystemKey) {
        let (number, waiting) = (self.systems.len(), self.waiting.clone());
        self.systems.push(key);
        let Some(place) = graph.systems.get_mut(key) else { return };
        // The executor knows a point where commands apply by its type, so that must stay as it is.
        if place.system_type() != TypeId::of::<ApplyDeferred>() {
            let may_wait = may_wait(place, world);
            wrap_in_place(world, place, |system| {
                Box::new(StandIn::new(Member::new(number, system), may_wait, waiting))
            });
        }
    }

    fn watch_conditions(&mut self, graph: &mut ScheduleGraph, node: NodeId) {
        let conditions = match node {
            NodeId::System(key) => graph.systems.get_conditions_mut(key),
            NodeId::Set(key) => graph.system_sets.get_conditions_mut(key),
        };
        if let Some(conditions) = conditions.filter(|conditions| !conditions.is_empty())
            && !self.conditioned.contains(&node)
        {
            let first = BeforeConditions::new(self.conditioned.len(), self.waiting.clone());
            conditions.insert(0, ConditionWithAccess::new(Box::new(first)));
            self.conditioned.push(node);
        }
    }

    /// For each system, all those that are ordered before it, directly or not.
    fn predecessors(&self, order: &[SystemKey], edges: &DiGraph<SystemKey>) -> Vec<FixedBitSet> {
        let mut all = vec![FixedBitSet::with_capacity(self.systems.len()); self.systems.len()];
        for (&key, later) in order.iter().filter_map(|key| Some((key, self.number(*key)?))) {
            let direct = edges.neighbors_directed(key, Direction::Incoming);
            for earlier in direct.filter_map(|key| self.number(key)) {
                let inherited = all[earlier].clone();
                all[later].union_with(&inherited);
                all[later].insert(earlier);
            }
        }
        all
    }

    fn add_conflicts(&self, graph: &ScheduleGraph, access: &SystemAccess, to: &mut FixedBitSet) {
        for (number, &key) in self.systems.iter().enumerate() {
            let conflicts = |other: &SystemWithAccess| !other.access().is_compatible(access);
            if access.is_exclusive() || graph.systems.get(key).is_some_and(conflicts) {
                to.insert(number);
            }
        }
    }

    /// The systems that must have run before the conditions of `node` are asked.
    fn needed_by(
        &self,
        graph: &ScheduleGraph,
        node: NodeId,
        before: &[FixedBitSet],
    ) -> FixedBitSet {
        let mut needed = FixedBitSet::with_capacity(self.systems.len());
        let conditions = match node {
            NodeId::System(key) => graph.systems.get_conditions(key),
            NodeId::Set(key) => graph.system_sets.get_conditions(key),
        };
        for condition in conditions.unwrap_or_default() {
            self.add_conflicts(graph, &condition.access, &mut needed);
        }
        let mut inside = vec![node];
        while let Some(node) = inside.pop() {
            inside.extend(graph.hierarchy().neighbors_directed(node, Direction::Outgoing));
            if let Some(number) = node.as_system().and_then(|key| self.number(key)) {
                needed.union_with(&before[number]);
            }
        }
        needed
    }
}

/// A system that uses the pool stays on the stepping thread: beside another, its own passes would
/// find the pool taken, and run on one thread.
fn may_wait(system: &SystemWithAccess, world: &mut World) -> bool {
    system.is_send() && !reads(system, world.register_component::<Pool>())
}

fn reads(system: &SystemWithAccess, resource: ComponentId) -> bool {
    match system.access() {
        SystemAccess::Shared(access) => access.combined_access().has_read(resource),
        access => !access.is_none(),
    }
}

impl ScheduleBuildPass for FindJoins {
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
        mut dependencies: FlattenedDependencies<'_>,
    ) -> Result<(), ScheduleBuildError> {
        // Bevy reports a cycle itself, once the passes are done.
        let Ok((order, edges)) = dependencies.toposort_and_graph() else { return Ok(()) };
        for &key in order {
            if self.number(key).is_none() {
                self.add_stand_in(world, graph, key);
            }
        }
        for node in graph.hierarchy().nodes().collect::<Vec<_>>() {
            self.watch_conditions(graph, node);
        }
        let mut of_systems = self.predecessors(order, edges);
        let needs = |&node: &NodeId| self.needed_by(graph, node, &of_systems);
        let of_conditions = self.conditioned.iter().map(needs).collect();
        // The sender is only read, but the order of what it sends is part of the result.
        let sender = world.register_component::<CommandSender>();
        let sends = |key| graph.systems.get(key).is_some_and(|system| reads(system, sender));
        let senders = self.systems.iter().enumerate().filter(|&(_, &key)| sends(key));
        let senders: FixedBitSet = senders.map(|(number, _)| number).collect();
        for (&key, joined) in self.systems.iter().zip(&mut of_systems) {
            if let Some(system) = graph.systems.get(key) {
                self.add_conflicts(graph, system.access(), joined);
            }
            if sends(key) {
                joined.union_with(&senders);
            }
        }
        self.waiting.set_joins(of_systems, of_conditions);
        Ok(())
    }
}
