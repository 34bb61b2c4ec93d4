//! How the city shows itself: in the report, and as a map for pictures and the dashboard.

use bevy_ecs::prelude::*;
use serde_json::{Value, json};

use super::agent::{Agent, Errand};
use super::closures::SetStreet;
use super::state::City;
use crate::SimId;
use crate::path::{Cell, StreetMap};
use crate::scenario::{Action, Ground, Inspection, Layer, MapBounds, MapView, Mark, Raster};

/// A crowd is the mean over the open cells that are at most this many moves away.
const CROWD_RADIUS: usize = 2;
/// More dots than this would hide the streets, so only the layers show a larger population.
const MOST_MARKED: usize = 4096;

/// Visits every agent, in no particular order.
fn each_agent(world: &World, mut visit: impl FnMut(SimId, &Agent, &Errand)) {
    let Some(mut agents) = world.try_query::<(&SimId, &Agent, &Errand)>() else { return };
    // Only a preview has the id 0.
    for (&id, agent, errand) in agents.iter(world).filter(|(id, ..)| id.get() != 0) {
        visit(id, agent, errand);
    }
}

/// The report's `city`.
pub(super) fn reading(world: &World) -> Option<Value> {
    let city = world.get_resource::<City>()?;
    let (mut agents, mut walking, mut waiting) = (0_u64, 0, 0);
    each_agent(world, |_, _, errand| {
        agents += 1;
        walking += u64::from(matches!(errand, Errand::Walking { .. }));
        waiting += u64::from(matches!(errand, Errand::Waiting { .. }));
    });
    Some(json!({
        "agents": agents,
        "trips": city.trips(),
        "failed": city.failed(),
        "blocked": city.blocked(),
        "walking": walking,
        "waiting": waiting,
        "queued": city.queued(),
    }))
}

pub(super) struct CityView;

impl MapView for CityView {
    fn name(&self) -> &'static str {
        "city"
    }

    fn bounds(&self, world: &World) -> Option<MapBounds> {
        let map = world.get_resource::<City>()?.map();
        Some(MapBounds { min: [0; 3], max: [map.width() as i32 - 1, map.height() as i32 - 1, 0] })
    }

    fn layers(&self, _: &World) -> Vec<Layer> {
        vec![
            Layer::new("crowd", "agents a cell", [0.0, 1.0]),
            Layer::new("agents", "agents", [0.0, 1.0]),
            Layer::new("waiting", "agents", [0.0, 1.0]),
        ]
    }

    fn draw(&self, world: &World, layer: &str, deck: i32, raster: &mut Raster) {
        let Some(city) = world.get_resource::<City>().filter(|_| deck == 0) else { return };
        let (mut counts, mut marks) = (vec![0_u32; raster.values.len()], Vec::new());
        each_agent(world, |_, agent, errand| {
            let at = [agent.at().x as i32, agent.at().y as i32];
            let Some(index) = raster.index(at) else { return };
            counts[index] +=
                u32::from(layer != "waiting" || matches!(errand, Errand::Waiting { .. }));
            if marks.len() <= MOST_MARKED {
                marks.push(Mark::new(at, "agent"));
            }
        });
        if marks.len() <= MOST_MARKED {
            marks.sort_by_key(|mark| mark.at);
            raster.marks.append(&mut marks);
        }

        let mut streets = streets(city.map(), raster);
        for (ground, &open) in raster.ground.iter_mut().zip(&streets) {
            *ground = if open == 1 { Ground::Open } else { Ground::Solid };
        }
        for cell in city.closures.cells().filter(|&cell| !city.map().is_open(cell)) {
            raster.set([cell.x as i32, cell.y as i32], Ground::Shut, None);
        }
        if layer == "crowd" {
            spread(&mut counts, raster.width);
            spread(&mut streets, raster.width);
        }
        for (index, value) in raster.values.iter_mut().enumerate() {
            if raster.ground[index] == Ground::Open {
                *value = counts[index] as f32 / streets[index] as f32;
            }
        }
    }

    fn inspect(&self, world: &World, [x, y, deck]: [i32; 3]) -> Inspection {
        let (mut found, at) = (Inspection::default(), Cell::new(x as u32, y as u32));
        let on_map = |city: &&City| deck == 0 && city.map().check(at).is_ok();
        let Some(city) = world.get_resource::<City>().filter(on_map) else { return found };
        let mut here = Vec::new();
        each_agent(world, |id, agent, errand| {
            if agent.at() == at {
                here.push((id, matches!(errand, Errand::Walking { .. }), errand.goal()));
            }
        });
        here.sort_by_key(|&(id, ..)| id);
        for &(id, walking, goal) in &here {
            let label = match goal {
                None => "idle agent".to_owned(),
                Some(goal) if walking => format!("agent walking to {goal}"),
                Some(goal) => format!("agent waiting for a path to {goal}"),
            };
            found.entities.push((id, label));
        }
        let open = city.map().is_open(at);
        let ground = match open {
            true => "street",
            false if city.closures.cells().any(|cell| cell == at) => "closed street",
            false => "building",
        };
        found.readings.insert("ground".to_owned(), ground.into());
        found.readings.insert("open".to_owned(), open.into());
        found.readings.insert("agents".to_owned(), here.len().into());
        let label = if open { "Close street" } else { "Open street" };
        let action = Action::new(label, SetStreet::new(at, !open));
        found.actions.push(action.with_undo(SetStreet::new(at, open)));
        found
    }
}

/// 1 for each of the raster's cells that is open, and 0 for the others.
fn streets(map: &StreetMap, raster: &Raster) -> Vec<u32> {
    let axis = |origin: i32, cells: usize| {
        (0..cells as u32).map(move |offset| offset.wrapping_add_signed(origin))
    };
    let row = |y| axis(raster.origin[0], raster.width).map(move |x| Cell::new(x, y));
    axis(raster.origin[1], raster.height)
        .flat_map(row)
        .map(|cell| map.is_open(cell).into())
        .collect()
}

/// Replaces each number of a grid by the sum over the square around it.
fn spread(grid: &mut [u32], width: usize) {
    let mut line = Vec::new();
    let mut sum_along = |grid: &mut [u32], stride: usize| {
        line.clear();
        line.extend(grid.iter().step_by(stride));
        for (at, sum) in grid.iter_mut().step_by(stride).enumerate() {
            let near = at.saturating_sub(CROWD_RADIUS)..line.len().min(at + CROWD_RADIUS + 1);
            *sum = line[near].iter().sum();
        }
    };
    grid.chunks_mut(width).for_each(|row| sum_along(row, 1));
    (0..width).for_each(|column| sum_along(&mut grid[column..], width));
}
