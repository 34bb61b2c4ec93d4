//! Counts who is connected, whichever network layer they came through.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bevy_ecs::prelude::*;

/// The connected clients. Clone it into any thread that accepts connections.
#[derive(Resource, Clone, Debug, Default)]
pub struct Clients(Arc<AtomicUsize>);

/// Counts as a connected client until it is dropped.
#[derive(Debug)]
#[must_use = "the client leaves when this is dropped"]
pub struct Client(Clients);

impl Clients {
    /// Reports a client.
    pub fn connect(&self) -> Client {
        self.0.fetch_add(1, Ordering::Relaxed);
        Client(self.clone())
    }

    /// How many are connected.
    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
