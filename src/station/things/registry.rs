//! Which things are registered, and how many may be.

use bevy_app::App;
use bevy_ecs::component::ComponentId;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::finder::{Occupants, Placed};
use super::kind::Kinds;
use super::place::Place;
use super::quarantine::Quarantined;
use super::watchers::touch;
use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::id::entities_with;
use crate::runtime::unwind::incidents::Failure;
use crate::runtime::unwind::repair::Repairs;
use crate::scenario::ScenarioAppExt;
use crate::station::gas::Atmosphere;
use crate::station::phases::{Hook, Phase};
use crate::station::pos::Pos;
use crate::{InputError, Preview, SaveAppExt, SavedPart, SimId, SimIds, Tick, TickCounter};

/// Marks a registered thing. [`ThingWorldExt`] adds and removes it.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug)]
#[component(on_add = count_in, on_remove = count_out)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Registered;

/// Marks a thing that was registered during the last tick, until the next begins.
#[derive(Component, Serialize, Deserialize, Clone, Copy, Debug)]
#[component(on_add = touch, on_remove = touch)]
#[non_exhaustive]
pub struct Newcomer;

/// Insert this on a thing that is on its way out. It is skipped from then on.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[component(on_add = touch, on_remove = touch)]
#[reflect(Component)]
pub struct Destroying;

pub(in crate::station) type Able =
    (Without<Newcomer>, Without<Destroying>, Without<Quarantined>, Without<Preview>);

/// A query filter for the things that take part in this tick.
pub type Ticking = (With<Registered>, Able);

/// Why a thing was not registered. Nothing has changed.
#[derive(Error, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegisterError {
    /// There is no room.
    #[error("that is past the limit of {capacity} things; raise `max_things`")]
    #[non_exhaustive]
    Full {
        /// How many things may be registered.
        capacity: usize,
    },
    /// A capacity is below the number of things, or past [`Things::LARGEST_CAPACITY`].
    #[error("a capacity of {0} is past the limit of 16,777,216, or below the number of things")]
    Capacity(usize),
    /// It is a placement preview.
    #[error("a preview cannot be registered")]
    Preview,
    /// It is despawned, or marked as [`Destroying`].
    #[error("a thing that is being destroyed cannot be registered")]
    Destroying,
    /// None of its components is a kind of thing.
    #[error("it has no component that was added with `add_thing`")]
    NoKind,
    /// It lacks its [`Place`], or a component that its kind needs.
    #[error("it lacks the component {0}")]
    Lacks(String),
    /// A [refusal](super::ThingAppExt::refuse_things) applies to it.
    #[error("this app refuses to register that `{0}`")]
    Refused(&'static str),
}

/// How many things are registered, and how many may be. The capacity is saved.
#[derive(Resource, Reflect, Debug)]
#[reflect(Resource)]
pub struct Things {
    capacity: usize,
    len: usize,
}

impl Default for Things {
    fn default() -> Self {
        Self { capacity: 32_768, len: 0 }
    }
}

impl Things {
    /// The most that the capacity can be raised to.
    pub const LARGEST_CAPACITY: usize = 1 << 24;

    /// How many are registered.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many may be: 32,768 by default. It stops runaway spawning, and reserves no memory.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Changes the capacity.
    pub fn set_capacity(&mut self, capacity: usize) -> Result<(), RegisterError> {
        if !(self.len..=Self::LARGEST_CAPACITY).contains(&capacity) {
            return Err(RegisterError::Capacity(capacity));
        }
        self.capacity = capacity;
        Ok(())
    }

    pub(in crate::station) fn room_for(&self, more: usize) -> Result<(), RegisterError> {
        let fits = self.len.saturating_add(more) <= self.capacity;
        fits.then_some(()).ok_or(RegisterError::Full { capacity: self.capacity })
    }
}

impl SavedPart for Things {
    type Saved = usize;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(world.get_resource::<Self>()?.capacity)
            .filter(|&capacity| capacity != Self::default().capacity)
    }

    fn restore(world: &mut World, saved: Option<usize>) {
        world.resource_mut::<Self>().capacity = saved.unwrap_or(Self::default().capacity);
    }
}

/// Registers, deregisters and finds things. A thing that is not registered keeps its components, but
/// doesn't tick, and takes no part in power, pipes or leaks.
pub trait ThingWorldExt: Sealed {
    /// Spawns `thing` at a cell and registers it. One that the app
    /// [refuses](super::ThingAppExt::refuse_things) is spawned all the same, for whoever drives it.
    fn spawn_thing<B: Bundle>(
        &mut self,
        at: impl Into<Pos>,
        thing: B,
    ) -> Result<Entity, RegisterError>;

    /// Registers an entity that has a [`Place`] and a kind. During a tick, that counts from the
    /// next. Registering it twice is the same as once.
    fn register_thing(&mut self, thing: Entity) -> Result<(), RegisterError>;

    /// Deregisters a thing, and returns whether it was registered.
    fn deregister_thing(&mut self, thing: Entity) -> bool;

    /// Deregisters the things for which `remove` is true, asking in id order, and returns them.
    fn remove_things_where(&mut self, remove: impl FnMut(EntityRef) -> bool) -> Vec<Entity>;

    /// Does what [`ThingFinder::named`](super::ThingFinder::named) does.
    fn thing_named(&self, name: &str) -> Option<Entity>;

    /// Does what [`ThingFinder::with_id`](super::ThingFinder::with_id) does.
    fn thing_with_id(&self, id: SimId) -> Option<Entity>;

    /// Does what [`ThingFinder::at`](super::ThingFinder::at) does.
    fn things_at(&self, at: impl Into<Pos>) -> Vec<Entity>;

    /// Does what [`ThingFinder::in_room`](super::ThingFinder::in_room) does.
    fn things_in_room(&self, at: impl Into<Pos>) -> Vec<Entity>;
}

impl ThingWorldExt for World {
    fn spawn_thing<B: Bundle>(
        &mut self,
        at: impl Into<Pos>,
        thing: B,
    ) -> Result<Entity, RegisterError> {
        admit::<B>(self, 1)?;
        let thing = self.spawn((thing, Place(at.into()))).id();
        // What is left to stop it is a refusal, or what the app's own observers did to it.
        let _ = self.register_thing(thing);
        Ok(thing)
    }

    fn register_thing(&mut self, entity: Entity) -> Result<(), RegisterError> {
        let thing = self.get_entity(entity).map_err(|_| RegisterError::Destroying)?;
        if thing.contains::<Registered>() {
            return Ok(());
        }
        check_components(self, |component| thing.contains_id(component))?;
        self.resource::<Kinds>().check_refusals(thing)?;
        self.resource::<Things>().room_for(1)?;
        match self.resource::<TickCounter>().in_tick() {
            true => self.entity_mut(entity).insert((Registered, Newcomer)),
            false => self.entity_mut(entity).insert(Registered),
        };
        Ok(())
    }

    fn deregister_thing(&mut self, thing: Entity) -> bool {
        self.get_entity_mut(thing).is_ok_and(|mut thing| {
            let was_registered = thing.contains::<Registered>();
            thing.remove::<Registered>();
            was_registered
        })
    }

    fn remove_things_where(&mut self, mut remove: impl FnMut(EntityRef) -> bool) -> Vec<Entity> {
        let all = self.resource::<SimIds>().iter().map(|(_, entity)| self.entity(entity));
        let chosen = all.filter(|thing| thing.contains::<Registered>() && remove(*thing));
        let mut chosen: Vec<Entity> = chosen.map(|thing| thing.id()).collect();
        chosen.retain(|&thing| self.deregister_thing(thing));
        chosen
    }

    fn thing_named(&self, name: &str) -> Option<Entity> {
        self.earliest(self.resource(), name)
    }

    fn thing_with_id(&self, id: SimId) -> Option<Entity> {
        self.resource::<SimIds>().entity(id).filter(|&thing| self.locate(thing).is_some())
    }

    fn things_at(&self, at: impl Into<Pos>) -> Vec<Entity> {
        self.resource::<Occupants>().of(&[at.into()], self)
    }

    fn things_in_room(&self, at: impl Into<Pos>) -> Vec<Entity> {
        self.resource::<Occupants>().of(&self.resource::<Atmosphere>().room_cells(at.into()), self)
    }
}

/// Refuses `count` things made of `B` and a place, before any id is taken.
pub(super) fn admit<B: Bundle>(world: &mut World, count: usize) -> Result<(), RegisterError> {
    let bundle = world.register_bundle::<(B, Place)>().id();
    let components =
        world.bundles().get(bundle).map_or(&[][..], |info| info.contributed_components());
    check_components(world, |component| components.contains(&component))?;
    world.resource::<Things>().room_for(count)
}

pub(super) fn check_components(
    world: &World,
    has: impl Fn(ComponentId) -> bool,
) -> Result<(), RegisterError> {
    if world.component_id::<Preview>().is_some_and(&has) {
        return Err(RegisterError::Preview);
    } else if world.component_id::<Destroying>().is_some_and(&has) {
        return Err(RegisterError::Destroying);
    }
    let mut kinds = world.resource::<Kinds>().iter().filter(|kind| has(kind.component)).peekable();
    kinds.peek().ok_or(RegisterError::NoKind)?;
    let lacking = kinds.flat_map(|kind| &kind.needs).find(|&&needed| !has(needed));
    match lacking.and_then(|&component| world.components().get_name(component)) {
        Some(name) => Err(RegisterError::Lacks(name.to_string())),
        None => Ok(()),
    }
}

fn count_in(mut world: DeferredWorld, context: HookContext) {
    world.resource_mut::<Things>().len += 1;
    touch(world, context);
}

fn count_out(mut world: DeferredWorld, context: HookContext) {
    // A panic in another hook may have kept it from being counted in.
    let len = &mut world.resource_mut::<Things>().into_inner().len;
    *len = len.saturating_sub(1);
    touch(world, context);
}

fn count_again(world: &mut World, _: &Failure) {
    let registered = world.register_component::<Registered>();
    world.resource_mut::<Things>().len = entities_with(world, registered, &[]).len();
}

pub(super) fn plugin(app: &mut App) {
    app.resource_or_default::<Repairs>().after_each(count_again);
    app.ensure_resource::<Things>()
        .ensure_resource::<Kinds>()
        .save_part::<Things>("station.max_things")
        .save_component::<Registered>("station.registered")
        .save_component::<Destroying>("station.destroying")
        .save_component::<Newcomer>("station.newcomer")
        .register_type::<Things>()
        .register_type::<Registered>()
        .register_type::<Destroying>()
        .add_systems(Tick, welcome_newcomers.before(Hook::Before(Phase::Sky)))
        .add_section("max_things", |capacity: usize, world, _| {
            Ok(world.resource_mut::<Things>().set_capacity(capacity).map_err(InputError::new)?)
        });
}

fn welcome_newcomers(world: &mut World) {
    let newcomer = world.register_component::<Newcomer>();
    let newcomers = entities_with(world, newcomer, &[]);
    for (_, thing) in newcomers {
        if let Ok(mut thing) = world.get_entity_mut(thing) {
            thing.remove::<Newcomer>();
        }
    }
}
