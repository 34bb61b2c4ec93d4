//! The transport over WebSocket. A task owns the socket, and passes its messages through a
//! [`MemoryTransport`], so the stepping thread makes no system call for a connection.

use std::future::poll_fn;
use std::str::FromStr;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::http::{HeaderValue, Uri, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::transport::{CLOSED, MemoryTransport, Transport};
use super::wire::{PacketLimit, TO_FOLLOWER, one_line};
use crate::InputError;

/// Where a server takes followers.
pub(crate) const ROUTE: &str = "/api/lockstep";

const CONNECTING: Duration = Duration::from_secs(5);
/// How long last messages have to get out.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The socket is not read while this much waits for the stepping thread.
const MOST_UNREAD: usize = 4 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The address of a server that takes followers, and its token.
///
/// ```
/// # use bevy_simloop::lockstep::{FollowerPlugin, HostUrl};
/// let host: HostUrl = "http://127.0.0.1:7878".parse()?;
/// assert_eq!(host.to_string(), "http://127.0.0.1:7878");
/// let follower = FollowerPlugin::websocket(host.with_token("secret")?).named("Ada");
/// # Ok::<(), bevy_simloop::InputError>(())
/// ```
#[derive(Clone)]
pub struct HostUrl {
    /// The host's name and port.
    authority: String,
    /// What a proxy puts before the server's own paths.
    prefix: String,
    /// It is empty, or begins with `?`. The link that a server prints has its token there.
    query: String,
    bearer: Option<HeaderValue>,
}

impl FromStr for HostUrl {
    type Err = InputError;

    /// Reads `http://HOST:PORT`, with or without the scheme.
    fn from_str(text: &str) -> Result<Self, InputError> {
        let unusable = || InputError::new("a host's address looks like http://127.0.0.1:7878");
        let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let uri: Uri = whole.parse().map_err(|_| unusable())?;
        if matches!(uri.scheme_str(), Some("https" | "wss")) {
            return Err(InputError::new(
                "there is no TLS here; reach such a host through a tunnel",
            ));
        }
        let is_plain = matches!(uri.scheme_str(), Some("http" | "ws"));
        let given = uri.authority().filter(|_| is_plain).ok_or_else(unusable)?;
        let authority = format!("{}:{}", given.host(), given.port_u16().unwrap_or(80));
        if given.host().is_empty() || ![given.host(), &authority].contains(&given.as_str()) {
            return Err(unusable());
        }
        let prefix = uri.path().trim_end_matches('/').trim_end_matches(ROUTE).to_owned();
        let query = uri.query().map_or_else(String::new, |query| format!("?{query}"));
        Ok(Self { authority, prefix, query, bearer: None })
    }
}

/// It leaves the token out, since logs are kept and passed around.
impl fmt::Display for HostUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}{}", self.authority, self.prefix)
    }
}

impl fmt::Debug for HostUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostUrl({self})")
    }
}

impl HostUrl {
    /// Adds the server's token.
    pub fn with_token(self, token: &str) -> Result<Self, InputError> {
        let is_printable = token.bytes().all(|byte| byte.is_ascii_graphic());
        let bearer = HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| is_printable);
        let unfit =
            || InputError::new("a token has only printable ASCII characters, and no blanks");
        Ok(Self { bearer: Some(bearer.ok_or_else(unfit)?), ..self })
    }

    /// Starts to connect, on a thread that ends with the connection, and returns at once. Any
    /// failure shows in [`Transport::receive`].
    pub fn connect(&self) -> io::Result<impl Transport + use<>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (host, (own, sockets)) = (self.clone(), MemoryTransport::pair_at(&self.to_string()));
        let run = async move {
            let late = |_| io::Error::other(format!("{host} has not answered in {CONNECTING:?}"));
            match timeout(CONNECTING, host.open()).await.map_err(late).flatten() {
                Ok(socket) => pump(socket, sockets).await,
                Err(error) => sockets.end(&error),
            }
        };
        std::thread::Builder::new()
            .name("lockstep".to_owned())
            .spawn(move || runtime.block_on(run))?;
        Ok(own)
    }

    async fn open(&self) -> io::Result<WebSocketStream<TcpStream>> {
        let Self { authority, prefix, query, bearer } = self;
        let request = format!("ws://{authority}{prefix}{ROUTE}{query}").into_client_request();
        let mut request = request.map_err(explain)?;
        request.headers_mut().extend(bearer.clone().map(|bearer| (header::AUTHORIZATION, bearer)));
        let unreachable = |error| io::Error::other(format!("{self} cannot be reached: {error}"));
        let stream = TcpStream::connect(authority).await.map_err(unreachable)?;
        stream.set_nodelay(true)?;
        let opened = client_async_with_config(request, stream, Some(config(TO_FOLLOWER))).await;
        Ok(opened.map_err(explain)?.0)
    }
}

fn config(limit: PacketLimit) -> WebSocketConfig {
    // The whole buffer is cleared for each read, and most packets have a few bytes.
    let config = WebSocketConfig::default().read_buffer_size(8 << 10);
    config.max_message_size(Some(limit.bytes)).max_frame_size(Some(limit.bytes))
}

/// Hands a connection whose handshake has been answered to the host, and serves it until it ends.
/// `unread` is what has been taken from `stream` after the handshake.
#[cfg(feature = "server")]
pub(crate) async fn serve(stream: TcpStream, unread: Vec<u8>, acceptor: super::Acceptor) {
    use tokio_tungstenite::tungstenite::protocol::Role;
    let address = stream.peer_addr().map(|address| address.to_string()).unwrap_or_default();
    let (hosts, sockets) = MemoryTransport::pair_at(&address);
    acceptor.accept(hosts);
    let config = Some(config(super::wire::TO_HOST));
    let socket = WebSocketStream::from_partially_read(stream, unread, Role::Server, config).await;
    pump(socket, sockets).await;
}

fn explain(error: Error) -> io::Error {
    match error {
        Error::Http(response) => {
            let body = response.body().as_deref().unwrap_or_default();
            let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
            let cause = match response.status().as_u16() {
                401 => "it needs its token",
                _ => body["error"].as_str().unwrap_or("it is no host"),
            };
            let text =
                format!("the server answers {}: {}", response.status(), one_line(cause, 300));
            io::Error::new(io::ErrorKind::PermissionDenied, text)
        }
        Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => {
            io::Error::other("the connection was cut off")
        }
        Error::Io(error) => io::Error::other(error),
        error => io::Error::other(format!("a message is broken: {error}")),
    }
}

/// Carries messages both ways, until the socket or the other end of `end` closes.
async fn pump(socket: WebSocketStream<TcpStream>, end: MemoryTransport) {
    let (mut sink, mut source) = socket.split();
    let read = async {
        let cause = loop {
            match source.next().await {
                Some(Ok(Message::Binary(packet))) => end.put(packet.into()),
                Some(Ok(Message::Text(_))) => {
                    break io::Error::other("a message is broken: it is text");
                }
                Some(Ok(Message::Close(_))) | None => break io::Error::other(CLOSED),
                Some(Ok(_)) => {}
                Some(Err(error)) => break explain(error),
            }
            while end.unsent() > MOST_UNREAD {
                sleep(POLL_INTERVAL).await;
            }
            // A flood on one socket must leave time for the others on this thread.
            tokio::task::coop::consume_budget().await;
        };
        // The other end then sends its reason, and closes.
        end.end(&cause);
    };
    let write = async {
        let next = || {
            poll_fn(|context| {
                end.wake_reader_with(context.waker());
                end.take().transpose().map_or(Poll::Pending, Poll::Ready)
            })
        };
        while let Ok(packet) = next().await {
            sink.send(Message::Binary(packet.into())).await?;
        }
        sink.close().await
    };
    let abandoned = async {
        while !end.is_abandoned() {
            sleep(GRACE_PERIOD).await;
        }
        sleep(GRACE_PERIOD).await;
    };
    // Reading goes on after the last write. To close with bytes unread would reset the connection,
    // and the other side might lose the reason.
    tokio::select! {
        _ = async { tokio::join!(read, write) } => {}
        () = abandoned => {}
    }
}
