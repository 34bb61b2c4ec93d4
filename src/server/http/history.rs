//! What the dashboard's timeline draws: the marks of the history, and a reading over it.

use axum::Json;
use axum::http::Uri;
use bevy_ecs::prelude::*;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::routes::SharedState;
use crate::server::shared::Refusal;
use crate::server::trends::Trends;
use crate::{History, InputError};

fn history(world: &World) -> Result<&History, InputError> {
    world.get_resource().ok_or_else(|| InputError::new("the history is turned off"))
}

pub(super) async fn marks(shared: SharedState) -> Result<Json<Value>, Refusal> {
    shared.read(|world| Ok(json!({ "marks": history(world)?.marks() }))).await.map(Json)
}

pub(super) async fn trend(shared: SharedState, uri: Uri) -> Result<Json<Value>, Refusal> {
    let mut keys = uri.query().unwrap_or_default().split('&');
    let reading = keys.find_map(|key| key.strip_prefix("reading="));
    let reading = reading.ok_or_else(|| InputError::new("the query needs the key `reading`"))?;
    let reading = percent_decode_str(&reading.replace('+', " ")).decode_utf8_lossy().into_owned();
    let read = move |world: &World| {
        history(world)?;
        Ok(json!({ "points": world.resource::<Trends>().points(&reading)? }))
    };
    shared.read(read).await.map(Json)
}
