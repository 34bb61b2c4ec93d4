//! The server, over loopback: the real program, and the plugin in a game's own app.

mod client;
mod farm;
mod program;

mod access;
mod api;
mod auto_pause;
mod console;
mod damage;
mod inspector;
mod maps;
mod metrics;
mod saves;
#[cfg(feature = "station")]
mod station;
mod watchdog;
