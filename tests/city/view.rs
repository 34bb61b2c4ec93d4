//! The city's map and data, for pictures and the dashboard.

use bevy_ecs::reflect::{AppTypeRegistry, ReflectComponent};
use bevy_simloop::Harness;
use bevy_simloop::city::{Agent, Cell, City, CityPlan};
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Ground, Inspection, MapViews, Raster};

use crate::town::{map, town};

/// Three agents on two cells.
fn scene() -> Harness {
    let mut sim = town(1, CityPlan::new(map(&["......", ".@...."]), 0));
    sim.world_mut().spawn_batch([[0, 1], [0, 0], [0, 0]].map(|at| Agent::new(at.into())));
    sim
}

fn draw(sim: &Harness, layer: &str) -> Raster {
    let (view, bounds) = MapViews::of(sim.world()).next().unwrap();
    assert!(view.layers(sim.world()).iter().any(|it| it.name == layer));
    Raster::draw(view, sim.world(), bounds, layer, 0)
}

fn inspect(sim: &Harness, at: [i32; 3]) -> Inspection {
    MapViews::of(sim.world()).next().unwrap().0.inspect(sim.world(), at)
}

#[test]
fn the_layers_show_streets_agents_and_the_crowd() {
    let mut sim = scene();
    let agents = draw(&sim, "agents");
    assert_eq!((agents.width, agents.height), (6, 2));
    assert_eq!(agents.ground[6..9], [Ground::Open, Ground::Solid, Ground::Open]);
    assert_eq!(agents.values[..7], [2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    assert!(agents.values[7].is_nan());
    assert_eq!(agents.marks.iter().map(|it| it.at).collect::<Vec<_>>(), [[0, 0], [0, 0], [0, 1]]);
    assert_eq!(draw(&sim, "crowd").values[..4], [3.0 / 5.0, 3.0 / 7.0, 3.0 / 9.0, 0.0]);

    sim.run_steps(2).unwrap();
    let waiting = draw(&sim, "waiting").values;
    assert_eq!([waiting[0], waiting[6]], [1.0, 1.0]);
}

#[test]
fn inspecting_a_cell_names_its_agents_and_offers_to_close_or_open_it() {
    let mut sim = scene();
    for (label, open) in [("Close street", false), ("Open street", true)] {
        let found = inspect(&sim, [0, 0, 0]);
        assert_eq!((found.entities.len(), &*found.actions[0].label), (2, label));
        sim.world_mut().apply_command(found.actions[0].command.clone()).unwrap();
        assert_eq!(sim.get::<City>().map().is_open(Cell::new(0, 0)), open);
    }
    for outside in [[-1, 0, 0], [6, 0, 0], [0, 0, 1]] {
        assert_eq!(inspect(&sim, outside), Inspection::default());
    }
}

#[test]
fn a_closed_street_is_no_building_and_every_agent_of_a_cell_is_listed() {
    let mut sim = town(1, CityPlan::new(map(&[&format!("@{}", ".".repeat(21))]), 0));
    sim.world_mut().spawn_batch([[21, 0]; 40].map(|at| Agent::new(at.into())));
    for (x, open) in (1..=20).map(|x| (x, false)).chain([(2, true)]) {
        let command = serde_json::json!({ "do": "set-street", "at": [x, 0], "open": open });
        sim.world_mut().apply_command(command).unwrap();
    }
    let ground = draw(&sim, "crowd").ground;
    assert_eq!(ground[..4], [Ground::Solid, Ground::Shut, Ground::Open, Ground::Shut]);
    let words = [0, 1, 2].map(|x| inspect(&sim, [x, 0, 0]).readings["ground"].clone());
    assert_eq!(words, ["building", "closed street", "street"]);
    assert_eq!(inspect(&sim, [21, 0, 0]).entities.len(), 40);
}

#[test]
fn the_public_data_can_be_read_by_reflection() {
    let sim = scene();
    let types = sim.get::<AppTypeRegistry>().read();
    for (name, count) in [("City", 1), ("Agent", 3), ("Errand", 3)] {
        let reflect = types.get_with_short_type_path(name).unwrap().data::<ReflectComponent>();
        let found = sim.world().iter_entities().filter_map(|it| reflect.unwrap().reflect(it));
        assert_eq!(found.count(), count, "{name}");
    }
}
