//! The simulation's maps: which there are, a layer of one as bytes, and what is at a cell.

mod packed;
mod search;

use std::collections::HashMap;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::header;
use axum::response::IntoResponse;
use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::SharedState;
use crate::scenario::{MapBounds, MapView, MapViews, Raster};
use crate::server::inspect::Request;
use crate::server::shared::{Refusal, run_blocking};
use crate::{InputError, SimId};
pub(super) use search::search;

/// A crowded cell shows this many of its entities, unless more are asked for.
const DEFAULT_LIMIT: usize = 16;

#[derive(Deserialize)]
pub(super) struct Picture {
    view: String,
    /// The layer to draw. If it is left out, the view's first is drawn.
    layer: Option<String>,
    deck: Option<i32>,
    /// The cells wanted, corners included. A side that is left out is the map's own.
    left: Option<i32>,
    top: Option<i32>,
    right: Option<i32>,
    bottom: Option<i32>,
    /// Whether the reader can take levels on a logarithmic scale.
    #[serde(default)]
    bend: bool,
}

#[derive(Deserialize)]
pub(super) struct Cell {
    view: String,
    x: i32,
    y: i32,
    #[serde(default)]
    deck: i32,
    /// The most entities to show.
    limit: Option<usize>,
    /// An entity to show before the others, if it is here.
    first: Option<SimId>,
}

fn read<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, InputError> {
    query.map(|query| query.0).map_err(|error| InputError::new(error.body_text()))
}

fn find<'w>(world: &'w World, name: &str) -> Result<(&'w dyn MapView, MapBounds), InputError> {
    let unknown =
        || InputError::unknown("view", name, MapViews::of(world).map(|(view, _)| view.name()));
    MapViews::of(world).find(|(view, _)| view.name() == name).ok_or_else(unknown)
}

fn check_inside(at: [i32; 3], bounds: MapBounds, margin: u8) -> Result<(), InputError> {
    let (MapBounds { min, max }, margins) = (bounds, [margin, margin, 0].map(i32::from));
    let inside = (0..3).all(|axis| {
        let margin = margins[axis];
        (min[axis].saturating_sub(margin)..=max[axis].saturating_add(margin)).contains(&at[axis])
    });
    let outside = || InputError::new(format!("{at:?} is outside the map, {min:?} to {max:?}"));
    inside.then_some(()).ok_or_else(outside)
}

pub(super) async fn list(shared: SharedState) -> Result<Json<Value>, Refusal> {
    let list = |world: &World| {
        let describe = |(view, bounds): (&dyn MapView, MapBounds)| {
            let (name, margin) = (view.name(), view.margin());
            json!({ "name": name, "bounds": bounds, "margin": margin, "layers": view.layers(world) })
        };
        Ok(Json(MapViews::of(world).map(describe).collect()))
    };
    shared.read(list).await
}

pub(super) async fn draw(
    shared: SharedState,
    query: Result<Query<Picture>, QueryRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Picture { view, layer, deck, left, top, right, bottom, bend } = read(query)?;
    let draw = move |world: &World| {
        let (view, bounds) = find(world, &view)?;
        let deck = deck.unwrap_or(bounds.min[2]);
        check_inside([bounds.min[0], bounds.min[1], deck], bounds, 0)?;
        let layers = view.layers(world);
        let chosen = layers
            .iter()
            .find(|candidate| layer.as_ref().is_none_or(|name| candidate.name == *name));
        let names = layers.iter().map(|layer| &layer.name);
        let unknown = || InputError::unknown("layer", layer.as_deref().unwrap_or_default(), names);
        let chosen = chosen.ok_or_else(unknown)?.clone();
        Ok((Raster::draw(view, world, bounds, &chosen.name, deck), chosen))
    };
    let (raster, layer) = shared.read(draw).await?;
    let bytes =
        run_blocking(move || packed::pack(&raster, &layer, [left, top], [right, bottom], bend))
            .await?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], bytes))
}

pub(super) async fn inspect(
    shared: SharedState,
    query: Result<Query<Cell>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Cell { view, x, y, deck, limit, first } = read(query)?;
    let inspect = move |world: &World| {
        let (view, bounds) = find(world, &view)?;
        check_inside([x, y, deck], bounds, view.margin())?;
        let mut found = view.inspect(world, [x, y, deck]);
        found.entities.sort_by_key(|&(id, _)| Some(id) != first);
        let shown = &found.entities[..found.entities.len().min(limit.unwrap_or(DEFAULT_LIMIT))];
        let ids = shown.iter().map(|&(id, _)| id).collect();
        let snapshot = Request::for_entities(ids).snapshot(world)?;
        let reflected = snapshot["entities"].as_array().into_iter().flatten();
        let components: HashMap<_, _> =
            reflected.map(|entity| (entity["id"].as_u64(), &entity["components"])).collect();
        let describe = |(id, label): &(SimId, String)| {
            json!({
                "id": id,
                "label": label,
                "readings": view.entity_readings(world, *id),
                "components": components.get(&Some(id.get())),
            })
        };
        let entities: Vec<Value> = shown.iter().map(describe).collect();
        Ok(Json(json!({
            "readings": found.readings,
            "entities": entities,
            "more_entities": found.entities.len() - entities.len(),
            "actions": found.actions,
        })))
    };
    shared.read(inspect).await
}
