//! The room and atmospherics managers: they run the gas core in its phases.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::gas::{Air, Atmosphere, CellId, FlowModel, GasTable, Ledger};
use super::phases::{Phase, Stage};
use super::pipes::Pipes;
use super::things::{Place, Thing, Ticking, add_passive_thing};
use crate::input::amount;
use crate::runtime::resources::DefaultResources;
use crate::{
    Critical, Manager, ManagerAppExt, ManagerStart, Pool, SaveAppExt, SavedPart, SimClock, Tick,
    WorldStopped,
};

/// The manager that keeps the zones up to date.
pub const ROOMS: Manager = Manager("rooms");
/// The manager that mixes, burns and pipes gas, and applies what things do to it.
pub const ATMOSPHERICS: Manager = Manager("atmospherics");

/// A `leak`: a hole in the zone of its cell.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Leak {
    /// The size of the hole.
    #[serde(deserialize_with = "amount")]
    pub area_m2: f64,
}

impl Leak {
    /// A hole of this size.
    pub fn new(area_m2: f64) -> Self {
        Self { area_m2 }
    }
}

impl Thing for Leak {
    const KIND: &'static str = "leak";
    type Needs = ();
}

pub(super) fn plugin(app: &mut App) {
    add_passive_thing::<Leak>(app);
    let gas = (mix.in_set(Stage::Begin(Phase::Mix)), react.in_set(Stage::Begin(Phase::Reactions)));
    crate::runtime::save::diff::compare_with(app, "station.gas", super::gas::compare_saved);
    app.ensure_resource::<Atmosphere>()
        .save_part::<Atmosphere>("station.gas")
        .add_manager(ROOMS)
        .add_manager(ATMOSPHERICS)
        .add_systems(ManagerStart, find_zones.in_set(ROOMS))
        .add_systems(
            Tick,
            find_zones.in_set(Stage::Begin(Phase::Rooms)).in_set(ROOMS).in_set(Critical),
        )
        .add_systems(Tick, gas.in_set(ATMOSPHERICS).in_set(Critical))
        .add_observer(clear);
}

fn find_zones(mut atmosphere: ResMut<Atmosphere>, pool: Res<Pool>) {
    atmosphere.rebuild_zones_on(&pool);
}

fn mix(
    leaks: Query<(&Place, &Leak), Ticking>,
    (mut atmosphere, pool, clock): (ResMut<Atmosphere>, Res<Pool>, Res<SimClock>),
    mut holes: Local<Vec<(CellId, f64)>>,
) {
    holes.clear();
    holes.extend(leaks.iter().map(|(at, leak)| (atmosphere.cell(at.pos()), leak.area_m2)));
    // Areas are summed by zone or by cell, so sorting by area alone fixes each sum.
    holes.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    atmosphere.mix(&pool, clock.tick_s(), &holes);
}

fn react(mut atmosphere: ResMut<Atmosphere>, mut pipes: ResMut<Pipes>, pool: Res<Pool>) {
    atmosphere.react(&pool);
    pipes.react(&mut atmosphere);
}

fn clear(_: On<WorldStopped>, mut atmosphere: ResMut<Atmosphere>, mut pipes: ResMut<Pipes>) {
    atmosphere.clear_air();
    atmosphere.ledger_mut().book_removed(&pipes.drain());
}

impl SavedPart for Atmosphere {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        let is_new = |atmosphere: &Self| {
            atmosphere.is_empty()
                && *atmosphere.outside() == Air::EMPTY
                && atmosphere.flow() == FlowModel::Instant
                && atmosphere.walls().is_none()
                && *atmosphere.ledger() == Ledger::default()
                && *atmosphere.table() == GasTable::default()
        };
        world.get_resource::<Self>().filter(|atmosphere| !is_new(atmosphere))
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        world.insert_resource(saved.unwrap_or_default());
    }
}
