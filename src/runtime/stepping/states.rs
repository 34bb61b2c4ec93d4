//! Bevy states whose transitions land at the start of the next step, not on a frame boundary.

mod saved;
mod scoped;

use std::any::Any;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_state::prelude::*;
use bevy_state::state::{FreelyMutableState, StateTransitionSystems as Order};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::schedules::StepTransition;
use crate::runtime::health::activity::Cadence;
use crate::runtime::health::schedules::Guards;
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::parts::{SavedPart, lasting_key};
use crate::runtime::save::saved_types::SaveAppExt;
use crate::runtime::sealed::Sealed;
use saved::{Computed, Entered, Free, Origin, Saved, SavedState, Sources, Sub};

/// Recognises the `OnEnter`, `OnExit` and `OnTransition` labels of each per-step state.
#[derive(Resource, Default)]
struct TransitionLabels(Vec<fn(&dyn Any) -> bool>);

/// The [`saved::enter_late`] of each state that depends on others, after those that it depends on.
#[derive(Resource, Default)]
struct Dependents(Vec<(usize, fn(&mut World))>);

/// Adds per-step states to an app.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*};
/// use bevy_state::prelude::*;
///
/// #[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
/// enum Season { #[default] Summer, Winter }
///
/// let mut sim = Harness::new();
/// sim.init_step_state::<Season>("farm.season").run_steps(1)?;
/// sim.get_mut::<NextState<Season>>().set(Season::Winter);
/// sim.run_steps(1)?;
/// assert_eq!(*sim.get::<State<Season>>(), Season::Winter);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub trait StepStateAppExt: Sealed {
    /// Use this instead of `init_state` for a state that the simulation depends on. It is saved
    /// under `key`, with its `NextState` and `PreviousState`. `in_state`, `OnEnter`, `OnExit` and
    /// `OnTransition` work as usual, per step. So do `DespawnOnExit` and its kin, which are saved
    /// too, except for the three that hold a closure.
    fn init_step_state<S>(&mut self, key: &'static str) -> &mut Self
    where
        S: FreelyMutableState + Default + Serialize + DeserializeOwned;

    /// Use this instead of `add_sub_state` for a sub-state of step states.
    fn add_step_sub_state<S: SubStates + Serialize + DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> &mut Self;

    /// Use this instead of `add_computed_state` for a state that is computed from step states.
    fn add_step_computed_state<S: ComputedStates + Serialize + DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> &mut Self;
}

impl StepStateAppExt for App {
    fn init_step_state<S>(&mut self, key: &'static str) -> &mut Self
    where
        S: FreelyMutableState + Default + Serialize + DeserializeOwned,
    {
        add_state::<S, Free>(self, key)
            .add_systems(StepTransition, enter_first::<S>.before(Order::DependentTransitions))
    }

    fn add_step_sub_state<S: SubStates + Serialize + DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> &mut Self {
        let app = add_state::<S, Sub>(self, key);
        add_dependent(app, S::DEPENDENCY_DEPTH, saved::enter_late::<S, Sub>)
    }

    fn add_step_computed_state<S: ComputedStates + Serialize + DeserializeOwned>(
        &mut self,
        key: &'static str,
    ) -> &mut Self {
        let app = add_state::<S, Computed>(self, key);
        add_dependent(app, S::DEPENDENCY_DEPTH, saved::enter_late::<S, Computed>)
    }
}

fn add_state<'a, S: SavedState, O: Origin<S>>(app: &'a mut App, key: &'static str) -> &'a mut App {
    app.add_message::<StateTransitionEvent<S>>().save_part::<Saved<S, O>>(key);
    app.save_part::<saved::SavedPrevious<S, O>>(lasting_key(&format!("{key}/previous")));
    app.resource_or_default::<Sources>().add::<S>();
    Saved::<S, O>::restore(app.world_mut(), None);
    app.resource_or_default::<TransitionLabels>().0.push(|label| {
        label.is::<OnEnter<S>>() || label.is::<OnExit<S>>() || label.is::<OnTransition<S>>()
    });
    let order = (Order::ExitSchedules, Order::TransitionSchedules, Order::EnterSchedules);
    app.configure_sets(StepTransition, (Order::DependentTransitions, order.chain()).chain());
    O::register(app.world_mut().resource_mut::<Schedules>().entry(StepTransition));
    scoped::add::<S>(app, key);
    app
}

fn add_dependent(app: &mut App, depth: usize, enter_late: fn(&mut World)) -> &mut App {
    if !app.world().contains_resource::<Dependents>() {
        let system = enter_dependents.after(Order::DependentTransitions);
        app.add_systems(StepTransition, system.before(Order::ExitSchedules));
    }
    let dependents = &mut app.resource_or_default::<Dependents>().into_inner().0;
    let place = dependents.partition_point(|&(other, _)| other <= depth);
    dependents.insert(place, (depth, enter_late));
    app
}

fn enter_dependents(world: &mut World) {
    for index in 0..world.resource::<Dependents>().0.len() {
        world.resource::<Dependents>().0[index].1(world);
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
