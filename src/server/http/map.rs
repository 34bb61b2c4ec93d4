//! The simulation's maps: which there are, a layer of one as bytes, and what is at a cell.

mod packed;

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::header;
use axum::response::IntoResponse;
use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::{Linked, aside};
use crate::InputError;
use crate::scenario::{MapBounds, MapView, MapViews, Raster};
use crate::server::inspect::Request;
use crate::server::link::Refusal;

/// A crowded cell shows the components of this many of its entities.
const MOST_INSPECTED: usize = 16;

#[derive(Deserialize)]
pub(super) struct Picture {
    view: String,
    /// The view's first, if left out.
    layer: Option<String>,
    deck: Option<i32>,
    /// The cells wanted, corners included. A side that is left out is the map's own.
    left: Option<i32>,
    top: Option<i32>,
    right: Option<i32>,
    bottom: Option<i32>,
}

#[derive(Deserialize)]
pub(super) struct Cell {
    view: String,
    x: i32,
    y: i32,
    #[serde(default)]
    deck: i32,
}

fn read<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, InputError> {
    query.map(|query| query.0).map_err(|error| InputError::new(error.body_text()))
}

fn find<'w>(world: &'w World, name: &str) -> Result<(&'w dyn MapView, MapBounds), InputError> {
    let unknown = || InputError::unknown("view", name, MapViews::of(world).map(|it| it.0.name()));
    MapViews::of(world).find(|(view, _)| view.name() == name).ok_or_else(unknown)
}

fn check_inside(at: [i32; 3], MapBounds { min, max }: MapBounds) -> Result<(), InputError> {
    let inside = (0..3).all(|axis| (min[axis]..=max[axis]).contains(&at[axis]));
    let outside = || InputError::new(format!("{at:?} is outside the map, {min:?} to {max:?}"));
    inside.then_some(()).ok_or_else(outside)
}

pub(super) async fn list(link: Linked) -> Result<Json<Value>, Refusal> {
    let list = |world: &World| {
        let describe = |(view, bounds): (&dyn MapView, MapBounds)| json!({ "name": view.name(), "bounds": bounds, "layers": view.layers(world) });
        Ok(Json(MapViews::of(world).map(describe).collect()))
    };
    link.read(list).await
}

pub(super) async fn draw(
    link: Linked,
    query: Result<Query<Picture>, QueryRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Picture { view, layer, deck, left, top, right, bottom } = read(query)?;
    let draw = move |world: &World| {
        let (view, bounds) = find(world, &view)?;
        let deck = deck.unwrap_or(bounds.min[2]);
        check_inside([bounds.min[0], bounds.min[1], deck], bounds)?;
        let layers = view.layers(world);
        let chosen = layers.iter().find(|it| layer.as_ref().is_none_or(|name| it.name == *name));
        let names = layers.iter().map(|it| &it.name);
        let unknown = || InputError::unknown("layer", layer.as_deref().unwrap_or_default(), names);
        let chosen = chosen.ok_or_else(unknown)?.clone();
        Ok((Raster::draw(view, world, bounds, &chosen.name, deck), chosen))
    };
    let (raster, layer) = link.read(draw).await?;
    let bytes = aside(move || packed::pack(&raster, &layer, [left, top], [right, bottom])).await?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], bytes))
}

pub(super) async fn inspect(
    link: Linked,
    query: Result<Query<Cell>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Cell { view, x, y, deck } = read(query)?;
    let inspect = move |world: &World| {
        let (view, bounds) = find(world, &view)?;
        check_inside([x, y, deck], bounds)?;
        let found = view.inspect(world, [x, y, deck]);
        let mut entities = Vec::new();
        for (id, label) in found.entities.iter().take(MOST_INSPECTED) {
            let snapshot = Request::for_entities(vec![*id]).snapshot(world)?;
            let components = &snapshot["entities"][0]["components"];
            entities.push(json!({ "id": id, "label": label, "components": components }));
        }
        Ok(Json(json!({
            "readings": found.readings,
            "entities": entities,
            "more_entities": found.entities.len() - entities.len(),
            "actions": found.actions,
        })))
    };
    link.read(inspect).await
}
