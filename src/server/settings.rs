//! What an operator chooses about the server, and why a choice can be refused.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use thiserror::Error;

/// How to serve. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerSettings {
    /// Where to listen; `127.0.0.1:7878` by default. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// The secret that every request must carry. Any address but loopback needs one.
    pub token: Option<String>,
    /// The folder of saves; `saves` by default. It is made at the start, and serves one server at a
    /// time.
    pub saves: PathBuf,
    /// A folder in which each `NAME.json`, an inspector request, gets a `NAME.snapshot.json`.
    pub requests: Option<PathBuf>,
    /// Whether to take commands from standard input. Off by default, since a game may need it.
    pub console: bool,
    /// Whether to hold the world while it has no [`Clients`](crate::Clients).
    pub auto_pause: bool,
    /// The wall time between autosaves; 300 s by default.
    pub autosave_every: Option<Duration>,
    /// How many autosaves of the running world to keep; 5 by default, and always the newest. Those
    /// from before the start, a load or a reset all stay.
    pub autosaves_kept: usize,
    /// How long no step, or no due tick, may run before the watchdog logs why; 5 s by default.
    pub watchdog_after: Duration,
    /// Whether to release a panel's, a joining client's or a game's own hold after that time.
    pub release_stray_holds: bool,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7878).into(),
            token: None,
            saves: "saves".into(),
            requests: None,
            console: false,
            auto_pause: false,
            autosave_every: Some(Duration::from_secs(300)),
            autosaves_kept: 5,
            watchdog_after: Duration::from_secs(5),
            release_stray_holds: false,
        }
    }
}

/// Why there is no server.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum ServerError {
    /// Other machines could reach the address, and there is no token.
    #[error("{0} is not a loopback address, so it needs a token")]
    NeedsToken(SocketAddr),
    /// The token could not travel in a header and a cookie.
    #[error("a token is one or more printable ASCII characters, without blanks or any of `\",;\\`")]
    BadToken,
    /// The port is in use, or the address is not this machine's.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address in the settings.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The folder for requests cannot be made.
    #[error("cannot take requests from {}: {cause}", folder.display())]
    #[non_exhaustive]
    Requests {
        /// The folder in the settings.
        folder: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Another server has the folder of saves.
    #[error("another server keeps its saves in {}", folder.display())]
    #[non_exhaustive]
    SavesInUse {
        /// The folder in the settings.
        folder: PathBuf,
    },
}

impl ServerSettings {
    pub(super) fn check(&self) -> Result<(), ServerError> {
        let fits_header = |letter: char| letter.is_ascii_graphic() && !"\",;\\".contains(letter);
        match &self.token {
            Some(token) if token.is_empty() || !token.chars().all(fits_header) => {
                Err(ServerError::BadToken)
            }
            None if !self.listen.ip().to_canonical().is_loopback() => {
                Err(ServerError::NeedsToken(self.listen))
            }
            _ => Ok(()),
        }
    }
}
