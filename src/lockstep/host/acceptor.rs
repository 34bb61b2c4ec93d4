//! The way in for new connections, from any thread.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy_ecs::prelude::*;

use crate::CommandSender;
use crate::lockstep::transport::{MemoryTransport, Transport};

type Arrivals = Vec<Box<dyn Transport>>;

/// Hands connections to the host. Clone it into whichever thread accepts them. Who may connect is
/// that thread's to decide; the host only counts them and compares their programs.
#[derive(Resource, Clone)]
pub struct Acceptor {
    /// There is no list once the host has ended.
    arrivals: Arc<Mutex<Option<Arrivals>>>,
    host: CommandSender,
}

impl FromWorld for Acceptor {
    fn from_world(world: &mut World) -> Self {
        let host = world.resource::<CommandSender>().clone();
        Self { arrivals: Arc::new(Mutex::new(Some(Vec::new()))), host }
    }
}

impl Acceptor {
    /// Gives the host its end of a new connection. A host that has ended drops it.
    pub fn accept(&self, transport: impl Transport) {
        if let Some(arrivals) = &mut *self.arrivals() {
            arrivals.push(Box::new(transport));
        }
        self.host.wake();
    }

    /// Opens a connection within this process, and returns the follower's end.
    pub fn connect_in_memory(&self) -> MemoryTransport {
        let (hosts, followers) = MemoryTransport::pair();
        self.accept(hosts);
        followers
    }

    pub(super) fn take_arrivals(&self) -> Arrivals {
        self.arrivals().as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn close(&self) {
        *self.arrivals() = None;
    }

    fn arrivals(&self) -> MutexGuard<'_, Option<Arrivals>> {
        self.arrivals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").finish_non_exhaustive()
    }
}
