//! The routes. Whatever is refused gets a status of 400 or above, and `{"error": "..."}`.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, timeout};

use super::access::{Access, guard};
use super::{PATIENCE, map, metrics, page};
use crate::server::inspect;
use crate::server::link::{LARGEST_REQUEST, Link, Refusal, parse_json};
use crate::server::saves::Folder;
use crate::server::settings::ServerSettings;
use crate::{InputError, Reply};

const EVENT_EVERY: Duration = Duration::from_millis(250);

pub(super) type Linked = State<Arc<Link>>;

pub(super) fn router(link: Arc<Link>, access: Access, settings: &ServerSettings) -> Router {
    let folder = Folder::new(settings.saves.clone());
    page::routes()
        .route("/api/status", get(status))
        .route("/api/command", post(command))
        .route("/api/inspect", post(snapshot))
        .route("/api/profile", get(profile))
        .route("/api/events", get(events))
        .route("/api/saves", get(move || saves(folder.clone())))
        .route("/api/maps", get(map::list))
        .route("/api/map", get(map::draw))
        .route("/api/cell", get(map::inspect))
        .route("/metrics", get(metrics::scrape))
        .fallback(async |uri: Uri| {
            error(StatusCode::NOT_FOUND, format!("no route `{}`", uri.path()))
        })
        .method_not_allowed_fallback(async |method: axum::http::Method| {
            error(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
        })
        .layer(middleware::from_fn_with_state(Arc::new(access), guard))
        .with_state(link)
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

/// Runs `work` where it doesn't keep other requests waiting.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::Failed(error.to_string()))
}

/// The body is JSON whatever its `Content-Type` says, so that a plain `curl -d` works.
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
    let late = |_| InputError::new(format!("the body took longer than the limit of {PATIENCE:?}"));
    timeout(PATIENCE, read).await.map_err(late)?
}

async fn status(link: Linked) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], link.status().await.text())
}

async fn command(link: Linked, body: Body) -> Result<Json<Reply>, Refusal> {
    link.command(read_json(body).await?.into()).await.map(Json)
}

async fn snapshot(link: Linked, body: Body) -> Result<Response, Refusal> {
    let snapshot = inspect::answer(&link, &read_json(body).await?).await?;
    aside(|| Json(snapshot).into_response()).await
}

async fn profile(link: Linked) -> Json<Value> {
    Json(link.status().await.report.profile.clone())
}

async fn saves(folder: Folder) -> Result<Response, Refusal> {
    let failed = |error| Refusal::Failed(format!("the folder of saves cannot be read: {error}"));
    Ok(Json(aside(move || folder.list()).await?.map_err(failed)?).into_response())
}

/// The status and the profile, over and over. The reader is a client for as long as it stays. An
/// event is made only when the last has gone out, so a slow reader just gets fewer.
async fn events(State(link): Linked) -> impl IntoResponse {
    let mut pace = tokio::time::interval(EVENT_EVERY);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Sse::new(stream::unfold((link.connect(), link, pace), async |(client, link, mut pace)| {
        tokio::select! {
            _ = pace.tick() => {}
            () = link.closed() => return None,
        }
        let status = link.status().await;
        let (text, profile) = (status.text(), &status.report.profile);
        let data =
            format!(r#"{{"status":{},"profile":{profile}}}"#, String::from_utf8_lossy(&text));
        Some((Ok::<_, Infallible>(Event::default().data(data)), (client, link, pace)))
    }))
}
