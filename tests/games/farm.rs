//! What every game is made of: saved components of each sort, states, hooks and observers.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_simloop::Restoring;
use bevy_simloop::prelude::*;
use bevy_state::prelude::*;
use serde::{Deserialize, Serialize};

use crate::mishaps::{Mishap, Moment, Site, Witness, due, fail_or_queue};

pub const FAILED_LOAD: &str = "<mishap in a load>";

#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Crop(pub u64);

#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Crop = Crop(5))]
pub struct Tree;

#[derive(Component, Serialize, Deserialize, Clone)]
#[component(storage = "SparseSet", immutable)]
pub struct Ripe(pub u64);

/// A disabling component.
#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Asleep;

#[derive(Component, Serialize, Deserialize, Clone)]
pub struct Shades(#[entities] pub Entity);

#[derive(Component, Serialize, Deserialize, Clone)]
#[relationship(relationship_target = Herd)]
pub struct Follows(pub Entity);

#[derive(Component)]
#[relationship_target(relationship = Follows)]
pub struct Herd(Vec<Entity>);

#[derive(EntityEvent)]
#[entity_event(propagate, auto_propagate)]
pub struct Rustle(pub Entity);

/// Folds numbers in a way that shows their order, so that all that a game sees is in its hash.
#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Tally(pub u64);

impl Tally {
    pub fn add(&mut self, number: u64) {
        self.0 = self.0.wrapping_mul(31).wrapping_add(number);
    }
}

#[derive(States, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Season {
    #[default]
    Summer,
    Winter,
}

#[derive(SubStates, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[source(Season = Season::Summer)]
pub enum Weather {
    #[default]
    Dry,
    Storm,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Growing;

impl ComputedStates for Growing {
    type SourceStates = Weather;

    fn compute(weather: Weather) -> Option<Self> {
        (weather == Weather::Dry).then_some(Self)
    }
}

pub fn plugin(app: &mut App) {
    app.world_mut().register_disabling_component::<Asleep>();
    (app.world_mut().register_component_hooks::<Crop>())
        .on_add(|world, context| hook(world, context, Moment::Add))
        .on_insert(|world, context| hook(world, context, Moment::Insert))
        .on_despawn(|world, context| hook(world, context, Moment::Despawn))
        .on_discard(|world, context| hook(world, context, Moment::Discard))
        .on_remove(|world, context| hook(world, context, Moment::Remove));
    app.save_component::<Crop>("crop")
        .save_component::<Tree>("tree")
        .save_component::<Ripe>("ripe")
        .save_component::<Asleep>("asleep")
        .save_component::<Shades>("shades")
        .save_relationship::<Follows>("follows")
        .save_resource::<Tally>("tally")
        .add_step_message::<u64>("news")
        .init_step_state::<Season>("season")
        .add_step_sub_state::<Weather>("weather")
        .add_step_computed_state::<Growing>("growing");
    macro_rules! observe {
        ($($moment:ident)*) => {$(
            app.add_observer(|event: On<$moment<Crop>>, mut world: DeferredWorld| {
                react(&mut world, event.entity, Site::Observer(Moment::$moment))
            });
        )*};
    }
    observe!(Add Insert Despawn Discard Remove);
    app.add_observer(|event: On<Rustle>, mut world: DeferredWorld| {
        react(&mut world, event.0, Site::EventObserver)
    });
}

fn hook(mut world: DeferredWorld, HookContext { entity, .. }: HookContext, moment: Moment) {
    if moment == Moment::Despawn {
        world.resource::<Witness>().notes().dying.push(entity);
    }
    let outcome = react(&mut world, entity, Site::Hook(moment));
    fail_or_queue(&mut world, outcome);
}

/// What each hook and observer does: it leaves its mark on the tally, and may fail.
pub fn react(world: &mut DeferredWorld, entity: Entity, site: Site) -> Result {
    let witness = world.resource::<Witness>().clone();
    if world.resource::<Restoring>().is_active() {
        let is_due = |(at, chances): &mut (Site, u64)| {
            *at == site && std::mem::replace(chances, chances.saturating_sub(1)) == 0
        };
        let fails = witness.notes().in_load.take_if(is_due).is_some();
        assert!(!fails, "{FAILED_LOAD}");
        return Ok(());
    }
    let number = world.get::<Crop>(entity).map_or(0, |crop| crop.0);
    world.resource_mut::<Tally>().add(number);

    let lasting = witness.notes().lasting.filter(|&(it, on)| it.site == site && on == entity);
    if let Some((mishap, _)) = lasting.filter(|_| !witness.is_anyone_acting()) {
        mishap.panic();
    }
    let mishap = due(world, site);
    if let Some(mishap) = mishap.filter(|mishap| mishap.lasts && mishap.panics)
        && witness.notes().dying.contains(&entity)
    {
        witness.notes().lasting = Some((mishap, entity));
    }
    mishap.map_or(Ok(()), Mishap::fail)
}
