//! The station as a map, for pictures and the dashboard.

mod actions;

use bevy_ecs::prelude::*;
use serde_json::{Map, Value, json};

use super::extent::Extent;
use super::gas::{Atmosphere, CELL_VOLUME_L, CellId, FlowModel, Tile, Wind};
use super::pipes::Pipes;
use super::pos::Pos;
use super::power::{Cables, Coverage, Wiring};
use super::readings::air_readings;
use super::things::{Kinds, Place, label, readings_of};
use super::walking::Walkways;
use crate::scenario::{Ground, Inspection, Layer, MapBounds, MapView, Mark, Raster};
use crate::{SimId, SimIds};

/// A slower wind gets no arrow.
const LEAST_DRAWN_M_PER_S: f64 = 0.05;

pub(super) struct StationView;

impl MapView for StationView {
    fn name(&self) -> &'static str {
        "station"
    }

    fn bounds(&self, world: &World) -> Option<MapBounds> {
        let Extent { low, high } = Extent::of(world)?;
        Some(MapBounds { min: [low.x, low.y, low.z], max: [high.x, high.y, high.z] })
    }

    fn margin(&self) -> u8 {
        1
    }

    fn layers(&self, world: &World) -> Vec<Layer> {
        let fixed = [
            Layer::new("pressure", "kPa", [0.0, 120.0]),
            Layer::new("temperature", "K", [280.0, 310.0]),
            Layer::new("power", "% of demand", [0.0, 100.0]),
            Layer::new("pipes", "kPa", [0.0, 1000.0]).logarithmic(),
        ];
        let atmosphere = world.resource::<Atmosphere>();
        let wind =
            has_wind(atmosphere).then(|| Layer::new("wind", "m/s", [0.0, 20.0]).logarithmic());
        let gases = atmosphere.table().specs().iter();
        let gases = gases.map(|gas| Layer::new(&gas.name, "kPa", [0.0, 1.0]));
        fixed.into_iter().chain(wind).chain(gases).collect()
    }

    fn draw(&self, world: &World, layer: &str, deck: i32, raster: &mut Raster) {
        let atmosphere = world.resource::<Atmosphere>();
        let (table, gas) = (atmosphere.table(), atmosphere.table().gas(layer));
        let shows_wind = layer == "wind" && has_wind(atmosphere);
        let value = |cell: CellId| match layer {
            _ if shows_wind => Some(atmosphere.wind_in(cell).m_per_s()),
            "pressure" => Some(atmosphere.pressures()[cell.index()]),
            "temperature" => {
                Some(atmosphere.air_in(cell).temperature_k(table)).filter(|&kelvin| kelvin > 0.0)
            }
            _ => gas.map(|gas| {
                atmosphere.air_in(cell).only(table, [gas]).pressure_kpa(table, CELL_VOLUME_L)
            }),
        };
        for (at, cell, tile) in atmosphere
            .chunks()
            .filter(|chunk| chunk.origin().z == deck)
            .flat_map(|chunk| chunk.cells())
        {
            let ground = match tile {
                Tile::Space => Ground::Void,
                Tile::Wall => Ground::Solid,
                Tile::Floor => Ground::Open,
                Tile::ShutDoor | Tile::ShutHatch => Ground::Shut,
                Tile::OpenDoor => Ground::Passage,
                Tile::Hatch => Ground::Hatch,
            };
            raster.set(
                [at.x, at.y],
                ground,
                tile.holds_gas().then(|| value(cell)).flatten().map(|value| value as f32),
            );
            if shows_wind {
                let Wind { x_m_per_s: x, y_m_per_s: y, .. } = atmosphere.wind_in(cell);
                if x.abs().max(y.abs()) >= LEAST_DRAWN_M_PER_S {
                    raster.set_direction([at.x, at.y], [x as f32, y as f32]);
                }
            }
        }

        // Cables and pipes lie over any tile, and leave it as it is.
        let mut overlay = |at: Pos, value: f64| {
            if let Some(index) = raster.index([at.x, at.y]).filter(|_| at.z == deck) {
                raster.values[index] = value as f32;
            }
        };
        if layer == "power" {
            let (cables, coverage) = (world.resource::<Cables>(), Coverage::of(world));
            cables.cells().for_each(|at| overlay(at, coverage.at(at).served() * 100.0));
        } else if layer == "pipes" {
            let pipes = world.resource::<Pipes>();
            let networks = pipes.cells().filter_map(|at| Some((at, pipes.network(at)?)));
            networks.for_each(|(at, network)| overlay(at, network.pressure_kpa(table)));
        }

        let kinds = world.resource::<Kinds>();
        let marks =
            placed(world).into_iter().filter(|(_, at)| at.z == deck).filter_map(|(thing, at)| {
                Some(Mark::new([at.x, at.y], kinds.of(world.entity(thing))?.name))
            });
        raster.marks.extend(marks);
    }

    fn inspect(&self, world: &World, at: [i32; 3]) -> Inspection {
        let (at, mut inspection) = (Pos::from(at), Inspection::default());
        inspection.readings = cell_readings(world, at);
        let here = placed(world).into_iter().filter(|&(_, pos)| pos == at);
        inspection.entities = here
            .filter_map(|(thing, _)| Some((*world.get::<SimId>(thing)?, label(world, thing))))
            .collect();
        inspection.entities.sort();
        inspection.actions = actions::at(world, at);
        inspection
    }

    fn entity_readings(&self, world: &World, id: SimId) -> Map<String, Value> {
        let thing = world.resource::<SimIds>().entity(id);
        thing.map(|thing| readings_of(world.entity(thing), world)).unwrap_or_default()
    }

    fn named<'w>(&self, world: &'w World) -> Vec<(SimId, &'w str, [i32; 3])> {
        let named = |(thing, at): (Entity, Pos)| {
            let (&id, name) = world.get::<SimId>(thing).zip(world.get::<Name>(thing))?;
            Some((id, name.as_str(), [at.x, at.y, at.z]))
        };
        placed(world).into_iter().filter_map(named).collect()
    }
}

/// Whether there is a layer of wind. A game's gas of that name keeps the name.
fn has_wind(atmosphere: &Atmosphere) -> bool {
    atmosphere.flow() == FlowModel::Finite && atmosphere.table().gas("wind").is_none()
}

fn placed(world: &World) -> Vec<(Entity, Pos)> {
    let all = |mut query: QueryState<(Entity, &Place)>| {
        query.iter(world).map(|(thing, at)| (thing, at.0)).collect()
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
        Tile::ShutHatch => "shut hatch",
    };
    let mut readings = Map::from_iter([("tile".to_owned(), tile.into())]);
    if atmosphere.tile(at).holds_gas()
        && let Value::Object(air) = air_readings(world, &atmosphere.air(at), CELL_VOLUME_L)
    {
        readings.extend(air);
        if atmosphere.flow() == FlowModel::Finite {
            readings.insert("wind_m_per_s".to_owned(), atmosphere.wind(at).m_per_s().into());
        }
        readings.insert("burning".to_owned(), atmosphere.is_burning(at).into());
    }
    let walkways = world.resource::<Walkways>();
    if atmosphere.tile(at).is_door() {
        readings.insert("locked".to_owned(), walkways.is_locked(at).into());
    }
    if walkways.cost(at) > 0 {
        readings.insert("walking_cost".to_owned(), walkways.cost(at).into());
    }
    if let Some(rating_w) = cables.rating_w(at) {
        let service = Coverage::of(world).at(at);
        let cable = json!({
            "state": if service.is_live() { "live" } else { "dead" },
            "rating_w": rating_w,
            "carried_w": world.resource::<Wiring>().carried_w(cables, at),
            "served": service.served(),
        });
        readings.insert("cable".to_owned(), cable);
    }
    let pipes = world.resource::<Pipes>();
    if let Some(network) = pipes.network(at) {
        let mut pipe = air_readings(world, network.air(), network.volume_l());
        pipe["burst"] = pipes.bursts().any(|burst| burst == at).into();
        readings.insert("pipe".to_owned(), pipe);
    }
    readings
}
