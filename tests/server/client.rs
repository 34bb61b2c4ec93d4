//! An HTTP client that sends exactly what a test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Http(pub SocketAddr);

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Response {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|it| it == b"\r\n\r\n").expect("a whole head");
        let head = String::from_utf8(bytes[..end].to_vec()).unwrap();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Checks that this is a refusal with `status`, whose error has `words` in it.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{}", self.text());
        let body: Value = serde_json::from_slice(&self.body).unwrap();
        assert!(body["error"].as_str().unwrap().contains(words), "{body}");
    }
}

impl Http {
    pub fn open(self, bytes: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    }

    /// Sends a request such as `GET /`, with the right `Host` unless `headers` has one.
    pub fn start(self, request: &str, headers: &[&str], body: &[u8]) -> TcpStream {
        let mut head = format!("{request} HTTP/1.1\r\nConnection: close\r\n");
        if !headers.iter().any(|it| it.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.0);
        }
        headers.iter().for_each(|header| head += &format!("{header}\r\n"));
        head += &format!("Content-Length: {}\r\n\r\n", body.len());
        self.open(&[head.as_bytes(), body].concat())
    }

    pub fn send(self, request: &str, headers: &[&str], body: &[u8]) -> Response {
        Response::read(self.start(request, headers, body))
    }

    pub fn get(self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], b"")
    }

    pub fn status(self) -> Value {
        self.get("/api/status").json()
    }

    /// Sends a command, and doesn't wait for its answer.
    pub fn begin(self, command: Value) -> TcpStream {
        self.start("POST /api/command", &[], command.to_string().as_bytes())
    }

    pub fn command(self, command: Value) -> Response {
        Response::read(self.begin(command))
    }

    /// Sends a command that has no keys, and must be carried out.
    #[track_caller]
    pub fn order(self, name: &str) -> Value {
        self.command(json!({ "do": name })).json()
    }

    #[track_caller]
    pub fn step(self, count: u64) {
        self.command(json!({ "do": "step", "count": count })).json();
    }

    #[track_caller]
    pub fn save(self, name: &str) {
        self.command(json!({ "do": "save", "name": name })).json();
    }

    pub fn inspect(self, request: Value) -> Response {
        self.send("POST /api/inspect", &[], request.to_string().as_bytes())
    }

    /// The first status that `wanted` accepts.
    #[track_caller]
    pub fn status_when(self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| Some(self.status()).filter(&wanted))
    }

    /// Connects as a dashboard does, and returns the connection with its first event.
    pub fn watch(self) -> (TcpStream, Value) {
        let stream = self.start("GET /api/events", &[], b"");
        let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let event = lines.find_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok());
        (stream, event.unwrap())
    }
}

/// Waits for what another thread or process does.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it has not happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
