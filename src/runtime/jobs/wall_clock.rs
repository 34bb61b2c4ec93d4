//! The wall time that pacing and the stopwatch read, which tests can feed by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;

/// The source of wall time. Clones share it. Step systems must not read it.
#[derive(Resource, Clone, Debug)]
pub struct WallClock {
    origin: Instant,
    /// Nanoseconds since the origin, if time is fed by hand.
    fed_ns: Option<Arc<AtomicU64>>,
}

impl Default for WallClock {
    /// The system's clock.
    fn default() -> Self {
        Self { origin: Instant::now(), fed_ns: None }
    }
}

impl WallClock {
    /// A clock that moves only by [`advance`](Self::advance), and by the runner's sleeping.
    pub fn hand_fed() -> Self {
        Self { origin: Instant::now(), fed_ns: Some(Arc::default()) }
    }

    /// The present moment.
    pub fn now(&self) -> Instant {
        match &self.fed_ns {
            Some(fed) => self.origin + Duration::from_nanos(fed.load(Ordering::Relaxed)),
            None => Instant::now(),
        }
    }

    /// Lets `time` pass: at once on a hand-fed clock, and by sleeping on the system's.
    pub fn advance(&self, time: Duration) {
        self.sleep(time, &crossbeam_channel::never());
    }

    /// Like [`advance`](Self::advance), and wakes early if a message arrives on `wake_up`.
    pub(crate) fn sleep(&self, time: Duration, wake_up: &Receiver<()>) {
        match &self.fed_ns {
            Some(fed) => drop(fed.fetch_add(time.as_nanos() as u64, Ordering::Relaxed)),
            None => drop(wake_up.recv_timeout(time)),
        }
    }

    pub(crate) fn is_hand_fed(&self) -> bool {
        self.fed_ns.is_some()
    }
}
