//! What stands between a host and its followers in a test, or stands in for a follower. All of it is
//! on loopback, and ends with its connections.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

/// Passes one TCP connection on, late.
pub struct Relay {
    pub address: SocketAddr,
    to_follower: Arc<AtomicU64>,
}

impl Relay {
    /// Each way takes half of `round_trip`, give or take up to `jitter`.
    pub fn to(host: SocketAddr, round_trip: Duration, jitter: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), to_follower: Arc::default() };
        let counter = relay.to_follower.clone();
        thread::spawn(move || {
            let (follower, host) =
                (listener.accept().unwrap().0, TcpStream::connect(host).unwrap());
            let delays = |seed| {
                let mut dice = Pcg64Mcg::seed_from_u64(seed);
                move || round_trip / 2 - jitter + jitter * (dice.next_u32() % 201) / 100
            };
            carry(&follower, &host, delays(1), Arc::default());
            carry(&host, &follower, delays(2), counter);
        });
        relay
    }

    /// All that TCP has carried that way, with WebSocket's own bytes.
    pub fn bytes_to_follower(&self) -> u64 {
        self.to_follower.load(Relaxed)
    }
}

fn carry(
    from: &TcpStream,
    to: &TcpStream,
    mut delay: impl FnMut() -> Duration + Send + 'static,
    bytes: Arc<AtomicU64>,
) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let (send, under_way) = mpsc::channel();
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut piece = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut piece) {
            bytes.fetch_add(length as u64, Relaxed);
            let _ = send.send((Instant::now() + delay(), piece[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, piece) in under_way {
            thread::sleep(due - Instant::now());
            let _ = to.write_all(&piece);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

pub fn open_socket(host: SocketAddr) -> WebSocket<TcpStream> {
    let (url, stream) = (format!("ws://{host}/api/lockstep"), TcpStream::connect(host).unwrap());
    let config = WebSocketConfig::default().read_buffer_size(4096);
    tungstenite::client::client_with_config(url, stream, Some(config)).unwrap().0
}

/// A connection that reads the stream and reports its progress as a follower does, but runs no world.
pub struct Reader {
    stream: TcpStream,
    thread: Option<JoinHandle<()>>,
    steps: Arc<AtomicU64>,
}

impl Reader {
    pub fn connect(host: SocketAddr) -> Self {
        let (socket, steps) = (open_socket(host), Arc::<AtomicU64>::default());
        let (stream, counter) = (socket.get_ref().try_clone().unwrap(), steps.clone());
        Self { stream, steps, thread: Some(thread::spawn(move || drop(read(socket, &counter)))) }
    }

    /// The steps that it has been told of.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn read(mut socket: WebSocket<TcpStream>, steps: &AtomicU64) -> tungstenite::Result<()> {
    // The host's own hello names the very program that it wants.
    let hello = socket.read()?;
    socket.send(hello)?;
    let (mut world, mut position, mut reported) = (0, 0, Instant::now());
    loop {
        let Message::Binary(packet) = socket.read()? else { return Ok(()) };
        let mut rest = &packet[..packet.len() - 4];
        while let Some(tag) = rest.split_off_first() {
            // A message is a tag, some numbers, and some texts that follow their lengths.
            let (numbers, texts) = match tag {
                2 => return Ok(()),
                3 | 8 | 9 => (0, 0),
                4 => (2, 1),
                5 => (2, 0),
                6 | 10 => (1, 0),
                7 => (0, 1),
                11 => (4, 0),
                _ => panic!("the host has sent the tag {tag}"),
            };
            let numbers: Vec<u64> = (0..numbers).map(|_| number(&mut rest)).collect();
            for _ in 0..if *tag == 11 { numbers[3] } else { texts } {
                let length = number(&mut rest) as usize;
                rest = &rest[length..];
            }
            if *tag == 5 {
                (world, position) = (numbers[0], numbers[1]);
            } else if *tag == 6 {
                position += numbers[0];
                steps.fetch_add(numbers[0], Relaxed);
            }
        }
        if reported.elapsed() >= Duration::from_millis(95) {
            reported = Instant::now();
            socket.send(Message::binary(reached(world, position)))?;
        }
    }
}

fn number(bytes: &mut &[u8]) -> u64 {
    let digits = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80).unwrap()).unwrap();
    digits.iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7f))
}

fn reached(world: u64, position: u64) -> Vec<u8> {
    let mut packet = vec![15];
    for mut number in [world, position, position] {
        while number >= 0x80 {
            packet.push(number as u8 | 0x80);
            number >>= 7;
        }
        packet.push(number as u8);
    }
    packet.extend(crc32fast::hash(&packet).to_le_bytes());
    packet
}
