//! A network between one follower and its host, which a test can delay, damage and cut.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bevy_simloop::WallClock;
use bevy_simloop::lockstep::{Acceptor, MemoryTransport, Transport};

/// What becomes of the packets of one direction.
#[derive(Default)]
pub struct Way {
    /// Each packet is delayed by the next of these, in milliseconds.
    pub delays_ms: Vec<u64>,
    /// It changes the next packet.
    pub damage: Option<fn(&mut Vec<u8>)>,
    pub bytes: usize,
    packets: usize,
    under_way: VecDeque<(Instant, Vec<u8>)>,
}

#[derive(Default)]
pub struct Conditions {
    pub to_host: Way,
    pub to_follower: Way,
    /// While this is set, connections fail, old and new.
    pub is_down: bool,
    pub tries: usize,
}

#[derive(Clone, Default)]
pub struct Line(Arc<Mutex<Conditions>>);

impl Line {
    pub fn get(&self) -> MutexGuard<'_, Conditions> {
        self.0.lock().unwrap()
    }

    /// Returns the follower's end of a new connection.
    pub fn connect(&self, host: &Acceptor, clock: &WallClock) -> io::Result<End> {
        let mut conditions = self.get();
        conditions.tries += 1;
        if conditions.is_down {
            return Err(io::Error::other("the line is down"));
        }
        conditions.to_host.under_way.clear();
        conditions.to_follower.under_way.clear();
        let end =
            |inner, is_hosts| End { inner, is_hosts, line: self.clone(), clock: clock.clone() };
        let (hosts, followers) = MemoryTransport::pair();
        host.accept(end(hosts, true));
        Ok(end(followers, false))
    }
}

pub struct End {
    inner: MemoryTransport,
    is_hosts: bool,
    line: Line,
    clock: WallClock,
}

impl Transport for End {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        if self.line.get().is_down { Ok(()) } else { self.inner.send(message) }
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (conditions, now) = (&mut *self.line.get(), self.clock.now());
        if conditions.is_down {
            return Err(io::Error::other("the line is down"));
        }
        let way = if self.is_hosts { &mut conditions.to_host } else { &mut conditions.to_follower };
        loop {
            let mut packet = match self.inner.receive() {
                Ok(Some(packet)) => packet,
                Err(error) if way.under_way.is_empty() => return Err(error),
                _ => break,
            };
            way.damage.take().inspect(|damage| damage(&mut packet));
            let delay_ms = way.delays_ms.iter().cycle().nth(way.packets).copied().unwrap_or(0);
            (way.packets, way.bytes) = (way.packets + 1, way.bytes + packet.len());
            way.under_way.push_back((now + Duration::from_millis(delay_ms), packet));
        }
        Ok(way.under_way.pop_front_if(|(due, _)| *due <= now).map(|(_, packet)| packet))
    }
}
