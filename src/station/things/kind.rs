//! What makes a component a kind of thing, and the list of kinds.

use std::any::{TypeId, type_name};

use bevy_app::App;
use bevy_ecs::component::{ComponentId, Mutable, StorageType};
use bevy_ecs::prelude::*;
use bevy_ecs::system::ScheduleSystem;
use bevy_reflect::GetTypeRegistration;
use serde_json::Value;

use super::dispatch::{Filters, dispatch};
use super::effects::{Conversion, Effects};
use super::keys::Keyed;
use super::needs::Needs;
use super::needs::sealed::Fetch;
use super::place::Place;
use super::registry::RegisterError;
use super::settle;
use super::turn::Turn;
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::parts::lasting_key;
use crate::runtime::sealed::Sealed;
use crate::station::gas::Air;
use crate::station::phases::{Dispatch, Phase};
use crate::{InputError, Savable, SaveAppExt, Tick};

/// A component whose entities are things of one kind. Its fields are its keys in a scenario, and
/// its saved state. Register it with [`add_thing`](ThingAppExt::add_thing).
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*, scenario::Scenario, station::*};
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
///
/// let cabin = "
///     station = { layout = \"###\\n#.#\\n###\" }
///     cable = [{ from = [1, 1] }]
///     thing = [
///         { kind = 'generator', at = [1, 1], watts = 2000 },
///         { kind = 'heater', at = [1, 1], target_k = 300 },
///     ]";
/// let mut sim = Harness::new();
/// sim.add_plugins(StationPlugin).add_thing::<Heater>();
/// Scenario::parse("cabin.toml", cabin)?.set_up(sim.world_mut())?;
/// sim.run_ticks(200)?;
/// let atmosphere = sim.get::<Atmosphere>();
/// let temperature_k = atmosphere.air(Pos::from([1, 1])).temperature_k(atmosphere.table());
/// assert!((300.0..301.0).contains(&temperature_k), "{temperature_k}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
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
    /// The components that its own requires, which may be other kinds.
    requires: Vec<ComponentId>,
    pub(super) keyed: Keyed,
}

#[derive(Resource, Default)]
pub(in crate::station) struct Kinds {
    all: Vec<Kind>,
    /// The phase and the number of each kind that has a dispatch.
    dispatched: Vec<(Phase, usize)>,
    refusals: Vec<(&'static str, Refusal)>,
}

impl Kinds {
    fn add(world: &mut World, mut kind: Kind) {
        kind.needs.insert(0, world.register_component::<Place>());
        let info = world.components().get_info(kind.component);
        kind.requires
            .extend(info.into_iter().flat_map(|info| info.required_components().iter_ids()));
        world.resource_mut::<Self>().all.push(kind);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.all.iter()
    }

    /// The kind that `thing` goes by: its first, unless another of its kinds requires that.
    pub fn of(&self, thing: EntityRef) -> Option<&Kind> {
        let own = self.iter().filter(|kind| thing.contains_id(kind.component));
        own.reduce(
            |so_far, kind| if kind.requires.contains(&so_far.component) { kind } else { so_far },
        )
    }

    /// The kinds that `kind` requires.
    pub(super) fn bases_of<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Kind> {
        self.iter().filter(|base| kind.requires.contains(&base.component))
    }

    pub(super) fn find(&self, name: &str) -> Result<&Kind, InputError> {
        let unknown =
            || InputError::unknown("kind", name, self.iter().map(|kind| kind.name)).under("kind");
        // Two kinds share a name only if the first is ours and yields to a game's.
        self.all.iter().rfind(|kind| kind.name == name).ok_or_else(unknown)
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
    /// If its name is taken by a kind other than `radiator`, which yields it, or it is stored in a sparse set.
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
        add_kind::<T>(self);
        add_dispatch(self, T::PHASE, Box::new(IntoSystem::into_system(dispatch::<T>)))
    }

    fn filter_things<T: Thing>(
        &mut self,
        ticks: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> &mut Self {
        self.resource_or_default::<Filters>().add::<T>(Box::new(ticks));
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

/// Adds a built-in kind that has no tick of its own, because a whole pass reads it.
pub(in crate::station) fn add_passive_thing<T: Thing + GetTypeRegistration>(app: &mut App) {
    add_kind::<T>(app.register_type::<T>());
}

/// Adds a passive kind whose name a game may have used before it was built in. The game's kind then
/// takes the name, and keeps the usual key in saves, so this one has a `key` of its own.
pub(in crate::station) fn add_yielding_thing<T: Thing + GetTypeRegistration>(
    app: &mut App,
    key: &'static str,
) {
    add_kind_as::<T>(app.register_type::<T>(), key);
}

/// Notes that all that `T::granted` does is give the gas back with one gas turned into another, as
/// `conversion` finds them. Its draws then mostly need only one visit to their cells.
pub(in crate::station) fn note_conversion<T: Thing>(app: &mut App, conversion: Conversion) {
    app.world_mut().resource_mut::<Effects>().conversions.push((TypeId::of::<T>(), conversion));
}

fn add_kind<T: Thing>(app: &mut App) {
    let key = save_key(app, T::KIND, type_name::<T>(), T::STORAGE_TYPE);
    add_kind_as::<T>(app, key);
}

fn add_kind_as<T: Thing>(app: &mut App, key: &'static str) {
    let world = app.save_component::<T>(key).world_mut();
    let mut needs = Vec::new();
    T::Needs::list(world, &mut needs);
    T::Needs::prepare(world, T::PHASE);
    let component = world.register_component::<T>();
    let (requires, keyed) = (Vec::new(), Keyed::of::<T>());
    Kinds::add(world, Kind { name: T::KIND, component, needs, requires, keyed });
}

/// Checks that the kind can be added, and returns its key in saves.
fn save_key(app: &App, kind: &str, name: &str, storage: StorageType) -> &'static str {
    assert!(app.world().contains_resource::<Kinds>(), "add StationPlugin before the thing {name}");
    assert!(storage == StorageType::Table, "the thing {name} should be stored in tables");
    // The prefix keeps kinds apart from all other parts.
    lasting_key(&format!("thing.{kind}"))
}

/// Schedules the dispatch of the kind that was added last.
fn add_dispatch(app: &mut App, phase: Phase, dispatch: ScheduleSystem) -> &mut App {
    settle::add_to(app, phase);
    let mut kinds = app.world_mut().resource_mut::<Kinds>();
    let number = kinds.all.len();
    let mut system = dispatch.in_set(Dispatch(phase)).in_set(KindsUpTo(number));
    if let Some(&(_, previous)) = kinds.dispatched.iter().rfind(|(other, _)| *other == phase) {
        system = system.after(KindsUpTo(previous));
    }
    kinds.dispatched.push((phase, number));
    app.ensure_resource::<Filters>().add_systems(Tick, system)
}
