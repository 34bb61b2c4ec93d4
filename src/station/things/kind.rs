//! What makes a component a kind of thing, and the list of kinds.

use std::any::type_name;

use bevy_app::App;
use bevy_ecs::component::{ComponentId, Mutable, StorageType};
use bevy_ecs::prelude::*;
use bevy_reflect::GetTypeRegistration;
use serde_json::Value;

use super::dispatch::{Filters, dispatch};
use super::keys::Keyed;
use super::needs::Needs;
use super::needs::sealed::Fetch;
use super::place::Place;
use super::registry::RegisterError;
use super::settle;
use super::turn::Turn;
use crate::runtime::sealed::Sealed;
use crate::station::gas::Air;
use crate::station::phases::{Dispatch, Phase};
use crate::{InputError, Savable, SaveAppExt, Tick};

/// A component whose entities are things of one kind. Its fields are its keys in a scenario, and
/// its saved state. Register it with [`add_thing`](ThingAppExt::add_thing).
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::station::*;
/// #[derive(Component, Clone, serde::Serialize, serde::Deserialize)]
/// #[require(Device = Device::new(2000.0).with_heat_ratio(1.0))]
/// struct Heater { target_k: f64 }
///
/// impl Thing for Heater {
///     const KIND: &'static str = "heater";
///     type Needs = ();
///
///     fn tick(&mut self, (): (), turn: &mut Turn) {
///         turn.device_heat();
///         turn.switch(turn.temperature_k() < self.target_k);
///     }
/// }
/// ```
pub trait Thing: Savable + Component<Mutability = Mutable> {
    /// Its `kind` in scenarios, and its key in saves, for good.
    const KIND: &'static str;
    /// The phase that it ticks in.
    const PHASE: Phase = Phase::Things;
    /// Keys of its [`Device`](super::Device) that a scenario must give, such as `"watts"`.
    const REQUIRED_KEYS: &'static [&'static str] = &[];
    /// The fewest things that a thread takes at a time. A batch should be worth ten microseconds, so
    /// lower this for a kind whose tick takes more than a few nanoseconds.
    const BATCH: usize = 4096;
    /// The other components and the resources that it needs.
    type Needs: Needs;

    /// Its work, once a tick. Things tick in parallel and in no fixed order, and see none of each
    /// other's effects until the phase ends. Changes to `self` don't trigger `Changed`.
    ///
    /// A panic quarantines this thing alone, and drops the effects of this turn.
    #[inline]
    fn tick(&mut self, _needs: <Self::Needs as Fetch>::Item<'_>, turn: &mut Turn) {
        turn.device_heat();
    }

    /// Learns what its [draws](Turn::draw) were granted, in the same phase. The gas has left the
    /// station unless it is emitted again. Any effect is allowed but another draw or transfer.
    fn granted(&mut self, _air: &Air, _turn: &mut Turn) {}

    /// Refuses keys that don't fit the world or each other, before a command spawns or sets it.
    fn check(&self, _world: &World) -> Result<(), InputError> {
        Ok(())
    }

    /// Its readings in the report, as a JSON object.
    fn readings(&self, _thing: EntityRef, _world: &World) -> Value {
        Value::Null
    }
}

type Refusal = Box<dyn Fn(EntityRef) -> bool + Send + Sync>;

pub(in crate::station) struct Kind {
    pub name: &'static str,
    pub(super) component: ComponentId,
    /// What an entity must have to tick as this kind.
    pub(super) needs: Vec<ComponentId>,
    pub(super) keyed: Keyed,
}

#[derive(Resource, Default)]
pub(in crate::station) struct Kinds {
    all: Vec<Kind>,
    refusals: Vec<(&'static str, Refusal)>,
}

impl Kinds {
    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.all.iter()
    }

    /// The first kind that `thing` is of.
    pub fn of(&self, thing: EntityRef) -> Option<&Kind> {
        self.iter().find(|kind| thing.contains_id(kind.component))
    }

    pub(super) fn find(&self, name: &str) -> Result<&Kind, InputError> {
        let unknown =
            || InputError::unknown("kind", name, self.iter().map(|it| it.name)).under("kind");
        self.iter().find(|kind| kind.name == name).ok_or_else(unknown)
    }

    pub(super) fn check_refusals(&self, thing: EntityRef) -> Result<(), RegisterError> {
        let refusal = self.refusals.iter().find(|(_, refuses)| refuses(thing));
        refusal.map_or(Ok(()), |(kind, _)| Err(RegisterError::Refused(kind)))
    }
}

/// Adds kinds of things, and takes them over. Call these after adding
/// [`StationPlugin`](crate::station::StationPlugin).
pub trait ThingAppExt: Sealed {
    /// Makes `T` a kind of thing: it ticks, is saved, and can be named in scenarios and commands.
    ///
    /// # Panics
    /// If its name is taken, or it is stored in a sparse set.
    fn add_thing<T: Thing>(&mut self) -> &mut Self;

    /// Dispatches only the `T`s for which `ticks` is true. The others stay registered, and draw
    /// power as before.
    fn filter_things<T: Thing>(
        &mut self,
        ticks: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> &mut Self;

    /// Leaves unregistered the `T`s for which `refuses` is true when they come to be registered.
    fn refuse_things<T: Thing>(
        &mut self,
        refuses: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> &mut Self;
}

/// Keeps the dispatches of a phase in the order in which their kinds were added.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct KindsUpTo(usize);

impl ThingAppExt for App {
    fn add_thing<T: Thing>(&mut self) -> &mut Self {
        let index = add_kind::<T>(self);
        settle::add_to(self, T::PHASE);
        let mut earlier = self.world_mut().get_resource_or_init::<LastKinds>();
        let mut system = dispatch::<T>.in_set(Dispatch(T::PHASE)).in_set(KindsUpTo(index));
        if let Some(previous) = earlier.0.insert(T::PHASE, index) {
            system = system.after(KindsUpTo(previous));
        }
        self.init_resource::<Filters<T>>().add_systems(Tick, system)
    }

    fn filter_things<T: Thing>(
        &mut self,
        ticks: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> &mut Self {
        self.world_mut().get_resource_or_init::<Filters<T>>().0.push(Box::new(ticks));
        self
    }

    fn refuse_things<T: Thing>(
        &mut self,
        refuses: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> &mut Self {
        let refuses = move |thing: EntityRef| thing.get().is_some_and(&refuses);
        self.world_mut().resource_mut::<Kinds>().refusals.push((T::KIND, Box::new(refuses)));
        self
    }
}

/// The kind that was added last to each phase.
#[derive(Resource, Default)]
struct LastKinds(std::collections::BTreeMap<Phase, usize>);

/// Adds a built-in kind that has no tick of its own, because a whole pass reads it.
pub(in crate::station) fn add_passive_thing<T: Thing + GetTypeRegistration>(app: &mut App) {
    add_kind::<T>(app.register_type::<T>());
}

fn add_kind<T: Thing>(app: &mut App) -> usize {
    let name = type_name::<T>();
    assert!(app.world().contains_resource::<Kinds>(), "add StationPlugin before the thing {name}");
    assert!(T::STORAGE_TYPE == StorageType::Table, "the thing {name} should be stored in tables");
    // The prefix keeps kinds apart from all other parts. It leaks a few bytes for each app.
    let world = app.save_component::<T>(format!("thing.{}", T::KIND).leak()).world_mut();
    let mut needs = vec![world.register_component::<Place>()];
    T::Needs::list(world, &mut needs);
    let component = world.register_component::<T>();
    let mut kinds = world.resource_mut::<Kinds>();
    kinds.all.push(Kind { name: T::KIND, component, needs, keyed: Keyed::of::<T>() });
    kinds.all.len()
}
