//! The search for things on the maps by their names.

use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::read;
use crate::scenario::MapViews;
use crate::server::http::routes::SharedState;
use crate::server::shared::Refusal;

#[derive(Deserialize)]
pub(in crate::server::http) struct Search {
    /// Any part of a name, in either case.
    name: String,
    /// The most matches to list.
    limit: Option<usize>,
}

const DEFAULT_LIMIT: usize = 20;

/// Lists the very name first, then the names that begin with the text, and then the others.
pub(in crate::server::http) async fn search(
    shared: SharedState,
    query: Result<Query<Search>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Search { name: text, limit } = read(query)?;
    let search = move |world: &World| {
        let (folded, mut matches) = (text.to_lowercase(), Vec::new());
        for (view, _) in MapViews::of(world) {
            for (id, name, at) in view.named(world) {
                if let Some(start) = name.to_lowercase().find(&folded) {
                    matches.push(((name != text, start > 0), name, id, view.name(), at));
                }
            }
        }
        matches.sort_unstable();
        let found = matches.iter().take(limit.unwrap_or(DEFAULT_LIMIT)).map(
            |(_, name, id, view, at)| json!({ "name": name, "id": id, "view": view, "at": at }),
        );
        Ok(Json(json!({ "matched": matches.len(), "found": found.collect::<Value>() })))
    };
    shared.read(search).await
}
