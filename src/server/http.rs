//! The thread that accepts connections. Their number is bounded, and each may idle only so long.

mod access;
mod map;
mod metrics;
mod page;
mod routes;

use std::io;
use std::net::TcpListener;
use std::pin::pin;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use bevy_ecs::prelude::*;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::link::Link;
use super::settings::ServerSettings;

/// Well under the usual limit on open files, so that a save can always be written.
const MOST_CONNECTIONS: usize = 512;
/// How long a client has to send the head of a request, and again its body.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long last answers have to get out, when a connection or the server closes.
const GRACE: Duration = Duration::from_secs(1);

/// Dropping it closes the server.
#[derive(Resource)]
pub(super) struct Thread {
    link: Arc<Link>,
    thread: Option<JoinHandle<()>>,
}

impl Thread {
    pub(super) fn start(
        runtime: Runtime,
        listener: TcpListener,
        link: Arc<Link>,
        settings: &ServerSettings,
    ) -> io::Result<Self> {
        let access = access::Access::new(settings.token.clone(), listener.local_addr()?.port());
        let router = routes::router(link.clone(), access, settings);
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let serving = accept(listener, router, link.clone());
        let builder = std::thread::Builder::new().name("http".to_owned());
        Ok(Self { link, thread: Some(builder.spawn(move || runtime.block_on(serving))?) })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.link.closing.send_replace(true);
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the server's thread had panicked");
        }
    }
}

async fn accept(mut listener: tokio::net::TcpListener, router: Router, link: Arc<Link>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            (stream, _) = Listener::accept(&mut listener), if connections.len() < MOST_CONNECTIONS => {
                connections.spawn(converse(stream, router.clone(), link.clone()));
            }
            Some(_) = connections.join_next() => {}
            () = link.closed() => break,
        }
    }
    drop(listener);
    let _ = timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

/// What goes wrong on a connection is the client's affair, so errors only end it.
async fn converse(mut stream: TcpStream, router: Router, link: Arc<Link>) {
    let _ = stream.set_nodelay(true);
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        let service = TowerToHyperService::new(router);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        tokio::select! {
            _ = &mut connection => {}
            () = link.closed() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    }
    // To close on a body that is still coming would reset the connection, and lose its refusal.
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
        _ = timeout(GRACE, discard) => {}
        () = link.closed() => {}
    }
}
