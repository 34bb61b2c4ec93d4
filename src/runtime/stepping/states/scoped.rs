//! `DespawnOnExit` and its eight kin, for step states.
//!
//! Bevy's own systems visit the entities in the order of their tables, which would show in whatever
//! their observers do. These go by id.

use bevy_app::App;
use bevy_ecs::component::ComponentId;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_state::prelude::*;
use bevy_state::state::{
    EnterSchedules, ExitSchedules, StateTransitionSystems, TransitionSchedules,
};
use bevy_state::state_scoped::{
    DespawnWhen, DisableOnEnter, DisableOnExit, DisableWhen, EnableOnEnter, EnableOnExit,
    EnableWhen,
};

use super::saved::SavedState;
use crate::runtime::save::parts::lasting_key;
use crate::runtime::save::saved_types::{Wrapper, save_wrapper};
use crate::runtime::state::id::{SimId, sort_by_id};
use crate::runtime::stepping::schedules::StepTransition;

macro_rules! wrappers {
    ($($component:ident)*) => {$(
        impl<S: SavedState> Wrapper for $component<S> {
            type Inner = S;

            fn wrap(state: S) -> Self {
                Self(state)
            }

            fn inner(&self) -> &S {
                &self.0
            }
        }
    )*};
}

wrappers!(DespawnOnExit DespawnOnEnter DisableOnExit DisableOnEnter EnableOnExit EnableOnEnter);

/// `key` is the state's own.
pub(super) fn add<S: SavedState>(app: &mut App, key: &str) {
    let key = |component: &str| lasting_key(&format!("{key}/{component}"));
    save_wrapper::<DespawnOnExit<S>>(app, key("despawn_on_exit"));
    save_wrapper::<DespawnOnEnter<S>>(app, key("despawn_on_enter"));
    save_wrapper::<DisableOnExit<S>>(app, key("disable_on_exit"));
    save_wrapper::<DisableOnEnter<S>>(app, key("disable_on_enter"));
    save_wrapper::<EnableOnExit<S>>(app, key("enable_on_exit"));
    save_wrapper::<EnableOnEnter<S>>(app, key("enable_on_enter"));

    use StateTransitionSystems as Stage;
    app.insert_resource(TransitionOfStep::<S>(None));
    let stages = (
        (note_transition::<S>.after(Stage::DependentTransitions).after(super::enter_dependents))
            .before(Stage::ExitSchedules),
        after(on_exit::<S>).in_set(Stage::ExitSchedules).after(ExitSchedules::<S>::default()),
        after(when::<S>)
            .in_set(Stage::TransitionSchedules)
            .after(TransitionSchedules::<S>::default()),
        after(on_enter::<S>).in_set(Stage::EnterSchedules).after(EnterSchedules::<S>::default()),
    );
    app.add_systems(StepTransition, stages.ambiguous_with_all());
}

type Transition<S> = StateTransitionEvent<S>;

/// The state's transition in this step, if it has one. A stage can be quarantined for its observers.
/// If it read the messages itself, it would act on an old one when it is released, but not after a load.
#[derive(Resource)]
struct TransitionOfStep<S: States>(Option<Transition<S>>);

fn note_transition<S: States>(
    mut transitions: MessageReader<Transition<S>>,
    mut noted: ResMut<TransitionOfStep<S>>,
) {
    let last = transitions.read().last().cloned();
    noted.0 = last.filter(|last| last.entered != last.exited || last.allow_same_state_transitions);
}

/// A system that queues `stage` if the state has changed in this step.
fn after<S: States>(
    stage: fn(&mut World, &Transition<S>),
) -> impl Fn(Res<TransitionOfStep<S>>, Commands) {
    move |noted, mut commands| {
        if let Some(change) = noted.0.clone() {
            commands.queue(move |world: &mut World| stage(world, &change));
        }
    }
}

fn on_exit<S: SavedState>(world: &mut World, change: &Transition<S>) {
    let state = change.exited.as_ref();
    act(world, despawn, |scope: &DespawnOnExit<S>| Some(&scope.0) == state);
    act(world, disable, |scope: &DisableOnExit<S>| Some(&scope.0) == state);
    act(world, enable, |scope: &EnableOnExit<S>| Some(&scope.0) == state);
}

fn when<S: States>(world: &mut World, change: &Transition<S>) {
    act(world, despawn, |scope: &DespawnWhen<S>| (scope.state_transition_evaluator)(change));
    act(world, disable, |scope: &DisableWhen<S>| (scope.state_transition_evaluator)(change));
    act(world, enable, |scope: &EnableWhen<S>| (scope.state_transition_evaluator)(change));
}

fn on_enter<S: SavedState>(world: &mut World, change: &Transition<S>) {
    let state = change.entered.as_ref();
    act(world, despawn, |scope: &DespawnOnEnter<S>| Some(&scope.0) == state);
    act(world, disable, |scope: &DisableOnEnter<S>| Some(&scope.0) == state);
    act(world, enable, |scope: &EnableOnEnter<S>| Some(&scope.0) == state);
}

type Action = fn(EntityWorldMut);

fn despawn(entity: EntityWorldMut) {
    entity.despawn();
}

fn disable(mut entity: EntityWorldMut) {
    entity.insert_recursive::<Children>(Disabled);
}

fn enable(mut entity: EntityWorldMut) {
    if entity.contains::<Disabled>() {
        entity.remove_recursive::<Children, Disabled>();
    }
}

fn act<C: Component>(world: &mut World, action: Action, applies: impl Fn(&C) -> bool) {
    if let Some(component) = world.component_id::<C>() {
        act_on(world, component, action, &|entity| entity.get().is_some_and(&applies));
    }
}

/// Entities outside the simulation, such as those of a menu, come first.
fn act_on(
    world: &mut World,
    component: ComponentId,
    action: Action,
    applies: &dyn Fn(EntityRef) -> bool,
) {
    let (mut order, mut chosen) = (Vec::new(), Vec::new());
    let archetypes = world.archetypes().iter().filter(|archetype| archetype.contains(component));
    for row in archetypes.flat_map(|archetype| archetype.entities()) {
        let entity = world.entity(row.id());
        if applies(entity) {
            order.push((entity.get::<SimId>().copied().unwrap_or_default(), chosen.len()));
            chosen.push(entity.id());
        }
    }
    for (_, index) in sort_by_id(order) {
        // Each is a command of its own, so that one whose observer panics spares the others.
        let entity = chosen[index];
        world
            .commands()
            .queue(move |world: &mut World| _ = world.get_entity_mut(entity).map(action));
    }
    world.flush();
}
