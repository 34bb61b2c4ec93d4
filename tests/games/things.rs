//! A kind of thing of the game's own, on a random station.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_simloop::SimRng;
use bevy_simloop::prelude::*;
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::deeds::act;
use crate::dice::Dice;
use crate::farm::{Crop, react};
use crate::mishaps::{Mishap, Mishaps, Site, Witness, acting_as, risk};
use crate::random::Designer;

#[derive(Component, Serialize, Deserialize, Clone, Default)]
#[require(Crop, Device = Device::new(40.0).with_heat_ratio(1.0))]
#[serde(default)]
struct Planter {
    fixed_moles: f64,
    /// What strikes in its next turn.
    jinx: Option<Mishap>,
}

impl Thing for Planter {
    const KIND: &'static str = "planter";
    const BATCH: usize = 1;
    type Needs = Res<'static, Witness>;

    fn tick(&mut self, witness: &Witness, turn: &mut Turn) {
        let who = format!(" {}", turn.id());
        self.jinx.inspect(|&mishap| _ = witness.saw(mishap, &who));
        turn.device_heat();
        turn.draw(turn.table().gases().next().unwrap(), 0.5);
        match turn.random("planter").below(12) {
            0 => turn.switch(!turn.is_working()),
            1..=3 => turn.effect(move |_: Entity, world: &mut World| {
                acting_as(world, &who, &mut |world| risk(world, Site::Effect));
                act(world, &who);
            }),
            _ => {}
        }
        self.jinx.take_if(|mishap| mishap.site == Site::Turn).inspect(|mishap| mishap.panic());
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        self.fixed_moles += air.total_moles();
        turn.emit(air);
        self.jinx.take().inspect(|mishap| mishap.panic());
    }
}

pub fn plugin(app: &mut App) {
    app.add_plugins(StationPlugin)
        .add_thing::<Planter>()
        .add_systems(Tick, jinx.in_set(Phase::Rooms).ambiguous_with_all());
    macro_rules! observe {
        ($($event:ty),*) => {$(
            app.add_observer(|event: On<$event>, mut world: DeferredWorld| {
                react(&mut world, event.entity, Site::ThingObserver)
            });
        )*};
    }
    observe!(Add<Registered>, Insert<Place>, Discard<Place>, Remove<Device>, Despawn<Place>);
}

/// A scenario's keys: some of the built-in things, and planters beside the first few.
pub fn station(seed: u64) -> Value {
    let mut keys = Designer::new(seed, false).station();
    let things = keys["thing"].as_array_mut().unwrap();
    things.truncate(16);
    let cells = things.iter().filter_map(|thing| thing.get("at")).take(4);
    let planters: Vec<Value> = cells.map(|at| json!({ "kind": "planter", "at": at })).collect();
    things.extend(planters);
    keys
}

/// What faults and the `release` command call a thing.
pub fn label(world: &World, thing: Entity) -> String {
    let id = world.get::<SimId>(thing).copied().unwrap_or_default();
    world.get::<Name>(thing).map_or_else(|| format!("planter {id}"), Name::to_string)
}

/// Hands a mishap to a planter, since turns run in parallel and cannot take one themselves.
fn jinx(
    mut planters: ById<&mut Planter, Ticking>,
    mut mishaps: ResMut<Mishaps>,
    clock: Res<SimClock>,
) {
    if let Some((_, mut planter)) = planters.iter_mut().next() {
        planter.jinx =
            mishaps.take(Site::Turn, &clock).or_else(|| mishaps.take(Site::Grant, &clock));
    }
}

fn anywhere(dice: &mut SimRng) -> Pos {
    Pos::new(1 + dice.below(16) as i32, 1 + dice.below(3) as i32, 0)
}

pub fn build(world: &mut World, dice: &mut SimRng) {
    world.spawn_thing(anywhere(dice), Planter::default()).unwrap();
}

pub fn relocate(world: &mut World, dice: &mut SimRng, thing: Entity) {
    let places: Vec<Place> = world.by_id::<Place>().map(|(_, &place)| place).collect();
    if world.get::<Place>(thing).is_some() && !places.is_empty() {
        world.entity_mut(thing).insert(dice.pick(&places));
    }
}

pub fn toggle_registration(world: &mut World, thing: Entity) {
    if !world.deregister_thing(thing) {
        // Not every entity is a thing.
        let _ = world.register_thing(thing);
    }
}
