//! The thread that serves HTTP.

mod access;
mod connections;
mod events;
mod followers;
mod history;
mod map;
mod metrics;
mod page;
mod routes;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use bevy_ecs::prelude::*;
use tokio::runtime::Runtime;

use super::settings::ServerSettings;
use super::shared::Shared;

/// How long a client has to send the head of a request, and again its body.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping this closes the server, and waits for the thread to end.
#[derive(Resource)]
pub(super) struct Thread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Thread {
    pub(super) fn start(
        runtime: Runtime,
        listener: TcpListener,
        shared: Arc<Shared>,
        settings: &ServerSettings,
    ) -> io::Result<Self> {
        let access = access::Access::new(settings.token.clone(), listener.local_addr()?.port());
        let router = routes::router(shared.clone(), access, settings);
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let serving = connections::accept(listener, router, shared.clone());
        let builder = std::thread::Builder::new().name("http".to_owned());
        Ok(Self { shared, thread: Some(builder.spawn(move || runtime.block_on(serving))?) })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.shared.closing.send_replace(true);
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the server's thread had panicked");
        }
    }
}
