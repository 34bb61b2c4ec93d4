//! Accepts connections, and shares their limited number out so that a command always gets one.
//!
//! Event streams and followers, which stay for good, may have only most of them. When all are taken, the one that
//! has been idle longest makes way for a new one.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::header;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::timeout;

use super::REQUEST_TIMEOUT;
use super::followers::Upgrade;
use crate::lockstep::websocket;
use crate::server::shared::Shared;

const MOST_CONNECTIONS: usize = 512;
/// How many of the process's file handles are left for saves, the journal and the game.
const RESERVED_FILES: usize = 64;
/// How long last answers have to get out, when a connection or the server closes.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// How often a full server looks for a connection that has been idle for the grace period.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The most connections at once, which is fewer under a low limit on open files.
fn most_connections() -> usize {
    #[cfg(unix)]
    let files = crate::runtime::running::unix::most_open_files();
    #[cfg(not(unix))]
    let files = usize::MAX;
    MOST_CONNECTIONS.min(files - RESERVED_FILES.min(files / 2))
}

/// The most event streams at once.
pub(super) fn most_streams() -> usize {
    most_connections() * 7 / 8
}

/// Since when a connection has waited for a request; `None` while it is being answered.
type IdleSince = watch::Sender<Option<Instant>>;

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<task::Id, (IdleSince, AbortHandle)>,
}

impl Connections {
    fn add(&mut self, stream: TcpStream, router: Router, shared: Arc<Shared>) {
        let idle_since = IdleSince::new(Some(Instant::now()));
        let task = self.tasks.spawn(serve(stream, router, shared, idle_since.clone()));
        self.open.insert(task.id(), (idle_since, task));
    }

    /// Waits until a connection has closed. It gives `None` at once if there is none.
    async fn next_closed(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        self.open.remove(&ended.as_ref().map_or_else(JoinError::id, |&(id, ())| id)).map(drop)
    }

    /// Closes idle connections, or waits for others to close, until fewer than `most` are open.
    async fn make_room(&mut self, most: usize) {
        while self.open.len() >= most {
            let idle =
                self.open.values().filter_map(|(since, task)| Some(((*since.borrow())?, task)));
            if let Some((since, task)) = idle.min_by_key(|&(since, _)| since)
                && since.elapsed() >= GRACE_PERIOD
            {
                task.abort();
            }
            let _ = timeout(POLL_INTERVAL, self.next_closed()).await;
        }
    }
}

pub(super) async fn accept(mut listener: TcpListener, router: Router, shared: Arc<Shared>) {
    let (mut connections, most) = (Connections::default(), most_connections());
    let accept_all = async {
        let mut warned = false;
        loop {
            let stream = tokio::select! {
                (stream, _) = Listener::accept(&mut listener) => stream,
                Some(()) = connections.next_closed() => continue,
            };
            let open = connections.open.len();
            if open >= most && !warned {
                tracing::warn!(
                    "all {most} connections are taken; idle ones are closed for new ones"
                );
            }
            // One warning serves until the crowd has really gone.
            warned = open >= most || (warned && open > most / 2);
            connections.make_room(most).await;
            connections.add(stream, router.clone(), shared.clone());
        }
    };
    tokio::select! {
        () = accept_all => {}
        () = shared.closed() => {}
    }
    drop(listener);
    let _ =
        timeout(GRACE_PERIOD, async { while connections.next_closed().await.is_some() {} }).await;
}

/// Serves one connection until it or the server closes. An error is the client's affair, so it only
/// ends the connection.
async fn serve(mut stream: TcpStream, router: Router, shared: Arc<Shared>, idle_since: IdleSince) {
    let _ = stream.set_nodelay(true);
    let upgrade = OnceLock::<Upgrade>::new();
    let unread = {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT);
        let router = TowerToHyperService::new(router);
        let service = service_fn(|request| {
            idle_since.send_replace(None);
            let (answer, idle_since, upgrade) = (router.call(request), &idle_since, &upgrade);
            async move {
                answer.await.inspect(|response| {
                    let kind = response.headers().get(header::CONTENT_TYPE);
                    let streams = kind.is_some_and(|kind| kind == "text/event-stream");
                    let follows = response.extensions().get().cloned().map(|to| upgrade.set(to));
                    idle_since.send_replace((!streams && follows.is_none()).then(Instant::now));
                })
            }
        });
        let mut connection = builder.serve_connection(TokioIo::new(&mut stream), service);
        tokio::select! {
            _ = &mut connection => {}
            () = shared.closed() => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                return drop(connection.await);
            }
        }
        connection.into_parts().read_buf
    };
    if let Some(upgrade) = upgrade.get() {
        // The host ends this connection, when the server closes too.
        return websocket::serve(stream, unread.into(), upgrade.acceptor.clone()).await;
    }
    // Closing while a body is still coming would reset the connection, and the client would lose
    // the refusal. So what is left is read and discarded, for a short while.
    let discard = async {
        while stream.readable().await.is_ok() {
            match stream.try_read(&mut [0; 8192]) {
                Ok(1..) => tokio::task::yield_now().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => break,
            }
        }
    };
    tokio::select! {
        _ = timeout(GRACE_PERIOD, discard) => {}
        () = shared.closed() => {}
    }
}
