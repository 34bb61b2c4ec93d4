//! The routes. Whatever is refused gets a status of 400 or above, and `{"error": "..."}`.

use std::fmt::Display;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::access::{Access, guard};
use super::{REQUEST_TIMEOUT, events, followers, history, map, metrics, page};
use crate::lockstep::websocket::ROUTE;
use crate::server::inspect;
use crate::server::saves::{Catalog, Folder};
use crate::server::settings::ServerSettings;
use crate::server::shared::{LARGEST_REQUEST, Refusal, Shared, parse_json, run_blocking};
use crate::{InputError, Reply};

pub(super) type SharedState = State<Arc<Shared>>;

pub(super) fn router(shared: Arc<Shared>, access: Access, settings: &ServerSettings) -> Router {
    let catalog = Catalog::new(Folder::new(settings.saves.clone()));
    let streams = events::Streams::new();
    let places = streams.clone();
    page::routes()
        .route("/api/status", get(status))
        .route("/api/command", post(command))
        .route("/api/inspect", post(snapshot))
        .route("/api/profile", get(profile))
        .route("/api/events", get(move |shared| events::stream(shared, streams.clone())))
        .route(
            ROUTE,
            get(move |shared, request| followers::upgrade(shared, request, places.clone())),
        )
        .route("/api/saves", get(move |shared| saves(shared, catalog.clone())))
        .route("/api/history", get(history::marks))
        .route("/api/trend", get(history::trend))
        .route("/api/maps", get(map::list))
        .route("/api/map", get(map::draw))
        .route("/api/cell", get(map::inspect))
        .route("/api/search", get(map::search))
        .route("/metrics", get(metrics::scrape))
        .fallback(async |uri: Uri| {
            error(StatusCode::NOT_FOUND, format!("no route `{}`", uri.path()))
        })
        .method_not_allowed_fallback(async |method: axum::http::Method| {
            error(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
        })
        .layer(middleware::from_fn_with_state(Arc::new(access), guard))
        .with_state(shared)
}

pub(super) fn error(status: StatusCode, cause: impl Display) -> Response {
    (status, Json(json!({ "error": cause.to_string() }))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Input(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Failed(_) => StatusCode::CONFLICT,
            Self::Full(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Stuck(_) | Self::Ended => StatusCode::SERVICE_UNAVAILABLE,
        };
        error(status, self)
    }
}

/// Reads a body as JSON whatever its `Content-Type` says, so that a plain `curl -d` works.
async fn read_json(body: Body) -> Result<Value, Refusal> {
    if body.size_hint().lower() > LARGEST_REQUEST as u64 {
        return Err(Refusal::TooLarge);
    }
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(&chunk.map_err(InputError::new)?);
            if bytes.len() > LARGEST_REQUEST {
                return Err(Refusal::TooLarge);
            }
        }
        Ok(parse_json(&bytes)?)
    };
    let late =
        |_| InputError::new(format!("the body took longer than the limit of {REQUEST_TIMEOUT:?}"));
    timeout(REQUEST_TIMEOUT, read).await.map_err(late)?
}

async fn status(shared: SharedState) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], shared.status().await.text())
}

async fn command(shared: SharedState, body: Body) -> Result<Json<Reply>, Refusal> {
    shared.command(read_json(body).await?.into()).await.map(Json)
}

async fn snapshot(shared: SharedState, body: Body) -> Result<Response, Refusal> {
    let snapshot = inspect::answer(&shared, &read_json(body).await?).await?;
    run_blocking(|| Json(snapshot).into_response()).await
}

async fn profile(shared: SharedState) -> Json<Value> {
    Json(shared.status().await.report.profile.clone())
}

async fn saves(shared: SharedState, catalog: Catalog) -> Result<Response, Refusal> {
    Ok(Json(catalog.list(&shared).await?).into_response())
}
