//! `/api/lockstep`: answers a follower's WebSocket handshake. Its connection then leaves HTTP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::sync::OwnedSemaphorePermit;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::events::Streams;
use super::routes::{SharedState, error};
use crate::lockstep::Acceptor;

/// Marks a response after which the connection is a follower's.
#[derive(Clone)]
pub(super) struct Upgrade {
    pub(super) acceptor: Acceptor,
    /// A follower stays for good, and so takes the place of an event stream.
    _place: Arc<OwnedSemaphorePermit>,
}

pub(super) async fn upgrade(
    shared: SharedState,
    request: Request,
    streams: Arc<Streams>,
) -> Response {
    let Some(acceptor) = shared.acceptor.clone() else {
        return error(StatusCode::CONFLICT, "it takes no followers; a host needs `--followers N`");
    };
    match (create_response_with_body(&request, Body::empty), streams.admit()) {
        (Err(cause), _) => error(StatusCode::BAD_REQUEST, cause),
        (_, Err(refusal)) => refusal.into_response(),
        (Ok(mut response), Ok(place)) => {
            response.extensions_mut().insert(Upgrade { acceptor, _place: Arc::new(place) });
            response
        }
    }
}
