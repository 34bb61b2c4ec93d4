//! What lockstep needs of a network, and a network that is only memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::{fmt, io};

/// One end of an ordered, reliable stream of messages. No method may block, since the stepping
/// thread calls them. Dropping it closes the connection, after what has been sent.
///
/// ```
/// # use bevy_simloop::lockstep::Transport;
/// # use crossbeam_channel::{Receiver, Sender, TryRecvError};
/// # use std::io;
/// /// The game's own network thread has the other ends of these.
/// struct Lobby(Sender<Vec<u8>>, Receiver<Vec<u8>>);
///
/// impl Transport for Lobby {
///     fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
///         self.0.send(message).map_err(io::Error::other)
///     }
///
///     fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
///         match self.1.try_recv() {
///             Err(TryRecvError::Empty) => Ok(None),
///             message => message.map(Some).map_err(io::Error::other),
///         }
///     }
/// }
///
/// let (sender, receiver) = crossbeam_channel::unbounded();
/// let mut echo = Lobby(sender, receiver);
/// echo.send(vec![7])?;
/// assert_eq!(echo.receive()?, Some(vec![7]));
/// # Ok::<(), io::Error>(())
/// ```
pub trait Transport: Send + Sync + 'static {
    /// Queues a message. An error ends the connection.
    fn send(&mut self, message: Vec<u8>) -> io::Result<()>;

    /// The next message, if one has come. An error says why the connection has ended. Its kind is
    /// `PermissionDenied` if the other side has refused it.
    fn receive(&mut self) -> io::Result<Option<Vec<u8>>>;

    /// How many bytes wait to go out. While there are many, no more are sent.
    fn unsent(&self) -> usize {
        0
    }

    /// Offers a waker to call when a message comes. Without it, a paused headless app takes up to
    /// 100 ms to notice one.
    fn wake_with(&mut self, _waker: Waker) {}

    /// Where the other side is, for logs and for the game.
    fn address(&self) -> String {
        String::new()
    }
}

pub(super) const CLOSED: &str = "the connection was closed";

/// What a waiting message counts for beside its bytes, so that empty ones fill a queue too.
const OVERHEAD: usize = 64;

/// The messages of one direction.
#[derive(Default)]
struct Lane {
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Why no more will come.
    ended: Option<(io::ErrorKind, String)>,
    reader: Option<Waker>,
}

/// A transport within one process, for tests and for a host and a follower in one program.
pub struct MemoryTransport {
    outgoing: Arc<Mutex<Lane>>,
    incoming: Arc<Mutex<Lane>>,
    address: String,
}

fn lock(lane: &Mutex<Lane>) -> MutexGuard<'_, Lane> {
    lane.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MemoryTransport {
    /// The two ends of a connection.
    pub fn pair() -> (Self, Self) {
        Self::pair_at("memory")
    }

    pub(super) fn pair_at(address: &str) -> (Self, Self) {
        let end = |outgoing, incoming| Self { outgoing, incoming, address: address.to_owned() };
        let (there, back) = (Arc::<Mutex<Lane>>::default(), Arc::<Mutex<Lane>>::default());
        (end(there.clone(), back.clone()), end(back, there))
    }

    /// Has the other end fail with `cause`, once it has read what was sent.
    pub(super) fn end(&self, cause: &io::Error) {
        let mut lane = lock(&self.outgoing);
        lane.ended.get_or_insert_with(|| (cause.kind(), cause.to_string()));
        lane.reader.iter().for_each(Waker::wake_by_ref);
    }

    /// Whether the other end is gone, though its last messages may still wait.
    #[cfg(feature = "websocket")]
    pub(super) fn is_abandoned(&self) -> bool {
        lock(&self.incoming).ended.is_some()
    }

    pub(super) fn put(&self, message: Vec<u8>) {
        let mut lane = lock(&self.outgoing);
        lane.bytes += message.len() + OVERHEAD;
        lane.messages.push_back(message);
        lane.reader.iter().for_each(Waker::wake_by_ref);
    }

    pub(super) fn take(&self) -> io::Result<Option<Vec<u8>>> {
        let lane = &mut *lock(&self.incoming);
        match (lane.messages.pop_front(), &lane.ended) {
            (Some(message), _) => {
                lane.bytes -= message.len() + OVERHEAD;
                Ok(Some(message))
            }
            (None, Some((kind, cause))) => Err(io::Error::new(*kind, cause.clone())),
            (None, None) => Ok(None),
        }
    }

    pub(super) fn wake_reader_with(&self, waker: &Waker) {
        lock(&self.incoming).reader = Some(waker.clone());
    }
}

impl Transport for MemoryTransport {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.put(message);
        Ok(())
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        self.take()
    }

    fn unsent(&self) -> usize {
        lock(&self.outgoing).bytes
    }

    fn wake_with(&mut self, waker: Waker) {
        self.wake_reader_with(&waker);
    }

    fn address(&self) -> String {
        self.address.clone()
    }
}

impl Drop for MemoryTransport {
    fn drop(&mut self) {
        self.end(&io::Error::new(io::ErrorKind::ConnectionAborted, CLOSED));
    }
}

impl fmt::Debug for MemoryTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTransport").field("unsent", &self.unsent()).finish_non_exhaustive()
    }
}
