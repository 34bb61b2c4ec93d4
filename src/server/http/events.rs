//! `/api/events`: the status and the profile, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures_util::stream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::MissedTickBehavior;

use super::connections::most_streams;
use super::routes::SharedState;
use crate::server::shared::Refusal;

const EVENT_EVERY: Duration = Duration::from_millis(250);

/// Counts the streams that are open, and refuses those that would leave no connection for commands.
pub(super) struct Streams {
    most: usize,
    free: Arc<Semaphore>,
    /// Whether the last stream was refused, and so the log has told of the limit.
    refusing: AtomicBool,
}

impl Streams {
    pub(super) fn new() -> Arc<Self> {
        let most = most_streams();
        Arc::new(Self { most, free: Arc::new(Semaphore::new(most)), refusing: false.into() })
    }

    pub(super) fn admit(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place = self.free.clone().try_acquire_owned();
        let was_refusing = self.refusing.swap(place.is_err(), Relaxed);
        place.map_err(|_| {
            let cause =
                format!("event streams are refused, since their limit of {} is reached", self.most);
            if !was_refusing {
                tracing::warn!("{cause}");
            }
            Refusal::Full(cause)
        })
    }
}

/// The reader counts as a client for as long as it stays. An event is made only when the last has
/// gone out, so a slow reader just gets fewer.
pub(super) async fn stream(
    shared: SharedState,
    streams: Arc<Streams>,
) -> Result<impl IntoResponse, Refusal> {
    let reader = (streams.admit()?, shared.connect());
    let mut pace = tokio::time::interval(EVENT_EVERY);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Ok(Sse::new(stream::unfold((reader, shared.0, pace), async |(reader, shared, mut pace)| {
        tokio::select! {
            _ = pace.tick() => {}
            () = shared.closed() => return None,
        }
        let status = shared.status_for_stream().await;
        let (text, profile) = (status.text(), &status.report.profile);
        let data =
            format!(r#"{{"status":{},"profile":{profile}}}"#, String::from_utf8_lossy(&text));
        Some((Ok::<_, Infallible>(Event::default().data(data)), (reader, shared, pace)))
    })))
}
