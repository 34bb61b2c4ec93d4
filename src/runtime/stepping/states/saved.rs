//! What a save holds of a step state, and how it is put back without a transition.

use std::marker::PhantomData;

use bevy_ecs::error::{FallbackErrorHandler, ignore};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_state::prelude::*;
use bevy_state::state::{FreelyMutableState, PreviousState};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::save::parts::SavedPart;

pub(super) trait SavedState: States + Serialize + DeserializeOwned {}
impl<S: States + Serialize + DeserializeOwned> SavedState for S {}

/// Whether `S` has had its chance to run `OnEnter` for a first value.
#[derive(Resource)]
pub(super) struct Entered<S: States>(pub(super) bool, PhantomData<S>);

/// A change that waits for the next step, and whether it counts only if it is one.
type Next<S> = Option<(S, bool)>;

/// Where the values of a state come from. Each of Bevy's three traits has its own methods.
pub(super) trait Origin<S: States>: Send + 'static {
    fn register(schedule: &mut Schedule);

    fn first() -> Option<S> {
        None
    }

    fn next(_: &World) -> Next<S> {
        None
    }

    fn set_next(_: &mut World, _: Next<S>) {}
}

pub(super) struct Free;
pub(super) struct Sub;
pub(super) struct Computed;

impl<S: FreelyMutableState + Default> Origin<S> for Free {
    fn register(schedule: &mut Schedule) {
        S::register_state(schedule);
    }

    fn first() -> Option<S> {
        Some(S::default())
    }

    fn next(world: &World) -> Next<S> {
        next(world)
    }

    fn set_next(world: &mut World, next: Next<S>) {
        set_next(world, next);
    }
}

impl<S: SubStates> Origin<S> for Sub {
    fn register(schedule: &mut Schedule) {
        S::register_sub_state_systems(schedule);
    }

    fn next(world: &World) -> Next<S> {
        next(world)
    }

    fn set_next(world: &mut World, next: Next<S>) {
        set_next(world, next);
    }
}

impl<S: ComputedStates> Origin<S> for Computed {
    fn register(schedule: &mut Schedule) {
        S::register_computed_state_systems(schedule);
    }
}

fn next<S: FreelyMutableState>(world: &World) -> Next<S> {
    match world.resource::<NextState<S>>().clone() {
        NextState::Unchanged => None,
        NextState::Pending(next) => Some((next, false)),
        NextState::PendingIfDifferent(next) => Some((next, true)),
    }
}

fn set_next<S: FreelyMutableState>(world: &mut World, next: Next<S>) {
    world.insert_resource(match next {
        None => NextState::Unchanged,
        Some((next, true)) => NextState::PendingIfDifferent(next),
        Some((next, false)) => NextState::Pending(next),
    });
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "S: SavedState")]
pub(super) struct Saved<S, O> {
    /// A state that depends on others may not exist.
    state: Option<S>,
    next: Option<S>,
    only_if_different: bool,
    entered: bool,
    #[serde(skip)]
    origin: PhantomData<O>,
}

impl<S: SavedState, O: Origin<S>> SavedPart for Saved<S, O> {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        let (next, only_if_different) = O::next(world).unzip();
        Some(Self {
            state: world.get_resource::<State<S>>().map(|state| state.get().clone()),
            next,
            only_if_different: only_if_different.unwrap_or(false),
            entered: world.resource::<Entered<S>>().0,
            origin: PhantomData,
        })
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        let (state, next, entered) = saved.map_or((None, None, false), |saved| {
            let next = saved.next.map(|next| (next, saved.only_if_different));
            (saved.state, next, saved.entered)
        });
        replace(world, state.or_else(O::first).map(State::new));
        O::set_next(world, next);
        world.insert_resource(Entered::<S>(entered, PhantomData));
        world.resource_mut::<Messages<StateTransitionEvent<S>>>().clear();
    }
}

/// The state before the last transition. It follows from earlier states, which were hashed, so it
/// is left out of the hash, and a save from before this part existed keeps the hash that it had.
pub(super) struct SavedPrevious<S, O>(PhantomData<(S, O)>);

impl<S: SavedState, O: Origin<S>> SavedPart for SavedPrevious<S, O> {
    /// In a list of one, since a state that is a unit struct would read back as no value.
    type Saved = (S,);
    const HASHED: bool = false;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<PreviousState<S>>().map(|state| (state.get(),))
    }

    fn restore(world: &mut World, saved: Option<(S,)>) {
        replace(world, saved.and_then(|(previous,)| previous_state::<S, O>(world, previous)));
    }
}

fn replace<R: Resource>(world: &mut World, resource: Option<R>) {
    match resource {
        Some(resource) => world.insert_resource(resource),
        None => _ = world.remove_resource::<R>(),
    }
}

/// Bevy alone can make a `PreviousState`, in a transition.
fn previous_state<S: States, O: Origin<S>>(world: &World, value: S) -> Option<PreviousState<S>> {
    let mut copy = Sources::copy(world);
    copy.insert_resource(State::new(value.clone()));
    O::set_next(&mut copy, Some((value, false)));
    run_transition(copy, O::register).remove_resource()
}

/// Gives a dependent state its first value if its sources have not, as when it is newer than the
/// save that they come from.
pub(super) fn enter_late<S: States, O: Origin<S>>(world: &mut World) {
    let had_its_chance = std::mem::replace(&mut world.resource_mut::<Entered<S>>().0, true);
    if had_its_chance || world.contains_resource::<State<S>>() {
        return;
    }
    if let Some(state) =
        run_transition(Sources::copy(world), O::register).remove_resource::<State<S>>()
    {
        let entered = Some(state.get().clone());
        world.insert_resource(state);
        world.write_message(StateTransitionEvent {
            exited: None,
            entered,
            allow_same_state_transitions: true,
        });
    }
}

/// Copies each step state into another world, and says there that it has just changed.
#[derive(Resource, Default)]
pub(super) struct Sources(Vec<fn(&World, &mut World)>);

impl Sources {
    pub(super) fn add<S: States>(&mut self) {
        self.0.push(|world, copy| {
            let entered = world.get_resource::<State<S>>().map(|state| state.get().clone());
            replace(copy, entered.clone().map(State::new));
            let mut messages = Messages::default();
            let allow_same_state_transitions = true;
            messages.write(StateTransitionEvent {
                exited: None,
                entered,
                allow_same_state_transitions,
            });
            copy.insert_resource(messages);
        });
    }

    /// A world with nothing but the states, so that a transition in it has no effects.
    fn copy(world: &World) -> World {
        let mut copy = World::new();
        world.resource::<Self>().0.iter().for_each(|add| add(world, &mut copy));
        copy
    }
}

fn run_transition(mut world: World, register: fn(&mut Schedule)) -> World {
    // A source that follows frames is missing here. `verify` is what names that mistake.
    world.insert_resource(FallbackErrorHandler(ignore));
    let mut schedule = Schedule::default();
    register(schedule.set_executor(SingleThreadedExecutor::new()));
    schedule.run(&mut world);
    world
}
