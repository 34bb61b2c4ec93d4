//! The station as a map, for pictures and the dashboard.

use bevy_ecs::prelude::*;
use serde_json::{Map, Value, json};

use super::edits::{CutCable, Ignite, SetTile};
use super::extent::Extent;
use super::gas::{Atmosphere, CELL_VOLUME_L, CellId, Tile};
use super::pipes::Pipes;
use super::pos::Pos;
use super::power::{Cables, Wiring};
use super::readings::air_readings;
use super::things::{Kinds, Place, label};
use crate::SimId;
use crate::scenario::{Action, Ground, Inspection, Layer, MapBounds, MapView, Mark, Raster};

pub(super) struct StationView;

impl MapView for StationView {
    fn name(&self) -> &'static str {
        "station"
    }

    fn bounds(&self, world: &World) -> Option<MapBounds> {
        let Extent { low, high } = Extent::of(world)?;
        Some(MapBounds { min: [low.x, low.y, low.z], max: [high.x, high.y, high.z] })
    }

    fn layers(&self, world: &World) -> Vec<Layer> {
        let fixed = [
            Layer::new("pressure", "kPa", [0.0, 120.0]),
            Layer::new("temperature", "K", [280.0, 310.0]),
            Layer::new("power", "% of demand", [0.0, 100.0]),
            Layer::new("pipes", "kPa", [0.0, 1000.0]),
        ];
        let gases = world.resource::<Atmosphere>().table().specs().iter();
        fixed.into_iter().chain(gases.map(|gas| Layer::new(&gas.name, "kPa", [0.0, 1.0]))).collect()
    }

    fn draw(&self, world: &World, layer: &str, deck: i32, raster: &mut Raster) {
        let atmosphere = world.resource::<Atmosphere>();
        let (table, gas) = (atmosphere.table(), atmosphere.table().gas(layer));
        let value = |cell: CellId| match layer {
            "pressure" => Some(atmosphere.pressures()[cell.index()]),
            "temperature" => {
                Some(atmosphere.air_in(cell).temperature_k(table)).filter(|&it| it > 0.0)
            }
            _ => gas.map(|gas| {
                atmosphere.air_in(cell).only(table, [gas]).pressure_kpa(table, CELL_VOLUME_L)
            }),
        };
        for (at, cell, tile) in
            atmosphere.chunks().filter(|it| it.origin().z == deck).flat_map(|it| it.cells())
        {
            let ground = match tile {
                Tile::Space => Ground::Void,
                Tile::Wall => Ground::Solid,
                Tile::Floor => Ground::Open,
                Tile::ShutDoor => Ground::Shut,
                Tile::OpenDoor | Tile::Hatch => Ground::Passage,
            };
            raster.set(
                [at.x, at.y],
                ground,
                tile.holds_gas().then(|| value(cell)).flatten().map(|it| it as f32),
            );
        }

        // Cables and pipes show through walls, and in space.
        let mut overlay = |at: Pos, value: Option<f64>| {
            if at.z == deck {
                raster.set([at.x, at.y], Ground::Open, value.map(|it| it as f32));
            }
        };
        let (cables, wiring, pipes) =
            (world.resource::<Cables>(), world.resource::<Wiring>(), world.resource::<Pipes>());
        match layer {
            "power" => cables
                .cells()
                .for_each(|at| overlay(at, wiring.load(cables, at).map(|it| it.1 * 100.0))),
            "pipes" => pipes
                .cells()
                .for_each(|at| overlay(at, pipes.network(at).map(|it| it.pressure_kpa(table)))),
            _ => {}
        }

        let kinds = world.resource::<Kinds>();
        let marks =
            placed(world).into_iter().filter(|it| it.1.z == deck).filter_map(|(thing, at)| {
                Some(Mark::new([at.x, at.y], kinds.of(world.entity(thing))?.name))
            });
        raster.marks.extend(marks);
    }

    fn inspect(&self, world: &World, at: [i32; 3]) -> Inspection {
        let (at, atmosphere, cables) =
            (Pos::from(at), world.resource::<Atmosphere>(), world.resource::<Cables>());
        let (tile, mut inspection) = (atmosphere.tile(at), Inspection::default());
        inspection.readings = cell_readings(world, at);
        let here = placed(world).into_iter().filter(|it| it.1 == at);
        inspection.entities = here
            .filter_map(|(thing, _)| Some((*world.get::<SimId>(thing)?, label(world, thing))))
            .collect();
        inspection.entities.sort();

        let edits: &[_] = match tile {
            Tile::ShutDoor => &[("Open door", Tile::OpenDoor)],
            Tile::OpenDoor => &[("Shut door", Tile::ShutDoor)],
            Tile::Wall => &[("Breach wall", Tile::Space), ("Make floor", Tile::Floor)],
            Tile::Space | Tile::Floor | Tile::Hatch => &[("Build wall", Tile::Wall)],
        };
        let edits = edits.iter().map(|&(label, tile)| Action::new(label, SetTile::new(at, tile)));
        let spark = tile.holds_gas().then(|| Action::new("Ignite", Ignite::new(at)));
        let cut = cables.network(at).map(|_| Action::new("Cut cable", CutCable::new(at)));
        inspection.actions = edits.chain(spark).chain(cut).collect();
        inspection
    }
}

fn placed(world: &World) -> Vec<(Entity, Pos)> {
    let all = |mut query: QueryState<(Entity, &Place)>| {
        query.iter(world).map(|(it, at)| (it, at.0)).collect()
    };
    world.try_query().map(all).unwrap_or_default()
}

fn cell_readings(world: &World, at: Pos) -> Map<String, Value> {
    let (atmosphere, cables) = (world.resource::<Atmosphere>(), world.resource::<Cables>());
    let tile = match atmosphere.tile(at) {
        Tile::Space => "space",
        Tile::Wall => "wall",
        Tile::Floor => "floor",
        Tile::ShutDoor => "shut door",
        Tile::OpenDoor => "open door",
        Tile::Hatch => "hatch",
    };
    let mut readings = Map::from_iter([("tile".to_owned(), tile.into())]);
    if atmosphere.tile(at).holds_gas()
        && let Value::Object(air) = air_readings(world, &atmosphere.air(at), CELL_VOLUME_L)
    {
        readings.extend(air);
        readings.insert("burning".to_owned(), atmosphere.is_burning(at).into());
    }
    if let Some(rating_w) = cables.rating_w(at) {
        let (carried_w, served) = world.resource::<Wiring>().load(cables, at).unzip();
        let cable = json!({ "rating_w": rating_w, "carried_w": carried_w, "served": served });
        readings.insert("cable".to_owned(), cable);
    }
    if let Some(pipe) = world.resource::<Pipes>().network(at) {
        readings.insert("pipe".to_owned(), air_readings(world, pipe.air(), pipe.volume_l()));
    }
    readings
}
