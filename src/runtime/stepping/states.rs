//! Bevy states whose transitions land at the start of the next step, not on a frame boundary.

use std::any::Any;
use std::marker::PhantomData;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_state::prelude::*;
use bevy_state::state::{FreelyMutableState, StateTransitionSystems as Order};
use bevy_state::state_scoped::{despawn_entities_on_enter_state, despawn_entities_on_exit_state};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::schedules::StepTransition;
use crate::runtime::health::board::Cadence;
use crate::runtime::health::schedules::Guards;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::parts::SavedPart;
use crate::runtime::state::saved_types::SaveAppExt;

/// Recognises the `OnEnter`, `OnExit` and `OnTransition` labels of each per-step state.
#[derive(Resource, Default)]
struct TransitionLabels(Vec<fn(&dyn Any) -> bool>);

/// Whether `OnEnter` has run for the first value of `S`.
#[derive(Resource)]
struct Entered<S: States>(bool, PhantomData<S>);

/// Adds per-step states to an app.
pub trait StepStateAppExt: Sealed {
    /// Use this instead of `init_state` for a state that the simulation depends on. It is saved
    /// under `key`, and `NextState`, `in_state`, `OnEnter`, `OnExit`, `OnTransition`,
    /// `DespawnOnEnter` and `DespawnOnExit` work as usual, per step.
    fn init_step_state<S>(&mut self, key: &'static str) -> &mut Self
    where
        S: FreelyMutableState + Default + Serialize + DeserializeOwned;
}

impl StepStateAppExt for App {
    fn init_step_state<S>(&mut self, key: &'static str) -> &mut Self
    where
        S: FreelyMutableState + Default + Serialize + DeserializeOwned,
    {
        let world = self.world_mut();
        Saved::<S>::restore(world, None);
        world.get_resource_or_init::<TransitionLabels>().0.push(|label| {
            label.is::<OnEnter<S>>() || label.is::<OnExit<S>>() || label.is::<OnTransition<S>>()
        });
        let mut schedules = world.resource_mut::<Schedules>();
        let schedule = schedules.entry(StepTransition);
        let order = (Order::ExitSchedules, Order::TransitionSchedules, Order::EnterSchedules);
        schedule.configure_sets((Order::DependentTransitions, order.chain()).chain()).add_systems(
            (
                enter_first::<S>.before(Order::DependentTransitions),
                despawn_entities_on_exit_state::<S>.in_set(Order::ExitSchedules),
                despawn_entities_on_enter_state::<S>.in_set(Order::EnterSchedules),
            ),
        );
        S::register_state(schedule);
        self.add_message::<StateTransitionEvent<S>>().save_part::<Saved<S>>(key)
    }
}

/// Enters the first value. A change that is already waiting replaces it, as in Bevy.
fn enter_first<S: States>(
    state: Res<State<S>>,
    mut entered: ResMut<Entered<S>>,
    mut transitions: MessageWriter<StateTransitionEvent<S>>,
) {
    if !std::mem::replace(&mut entered.0, true) {
        let entered = Some(state.get().clone());
        transitions.write(StateTransitionEvent {
            exited: None,
            entered,
            allow_same_state_transitions: true,
        });
    }
}

pub(super) fn guard_transitions(world: &mut World) {
    let Some(recognisers) = world.get_resource::<TransitionLabels>() else { return };
    let mut labels: Vec<InternedScheduleLabel> = (world.resource::<Schedules>().iter())
        .filter(|&(label, _)| recognisers.0.iter().any(|is| is(label as &dyn Any)))
        .map(|(_, schedule)| schedule.label())
        .collect();
    // The order of building must be the same in every run, and a hash map's isn't.
    labels.sort_by_cached_key(|label| format!("{label:?}"));
    for label in labels {
        Guards::want(world, label, Cadence::Step);
    }
}

#[derive(Serialize, Deserialize, Default)]
struct Saved<S> {
    state: S,
    next: Option<S>,
    only_if_different: bool,
    entered: bool,
}

impl<S: FreelyMutableState + Default + Serialize + DeserializeOwned> SavedPart for Saved<S> {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        let (next, only_if_different) = match world.resource::<NextState<S>>().clone() {
            NextState::Unchanged => (None, false),
            NextState::Pending(next) => (Some(next), false),
            NextState::PendingIfDifferent(next) => (Some(next), true),
        };
        let state = world.resource::<State<S>>().get().clone();
        Some(Self { state, next, only_if_different, entered: world.resource::<Entered<S>>().0 })
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        let saved = saved.unwrap_or_default();
        world.insert_resource(State::new(saved.state));
        world.insert_resource(Entered::<S>(saved.entered, PhantomData));
        world.insert_resource(match saved.next {
            None => NextState::Unchanged,
            Some(next) if saved.only_if_different => NextState::PendingIfDifferent(next),
            Some(next) => NextState::Pending(next),
        });
    }
}
