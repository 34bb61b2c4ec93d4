//! The server, over loopback: the real program, and the plugin in a game's own app.

#[cfg(unix)]
#[path = "../runtime/child.rs"]
mod child;
mod client;
mod farm;
mod program;

mod access;
mod api;
mod auto_pause;
mod console;
mod damage;
mod history;
mod inspector;
mod journal;
#[cfg(unix)]
mod limits;
mod lockstep;
mod maps;
mod metrics;
mod restarts;
mod saves;
#[cfg(unix)]
mod signals;
#[cfg(feature = "station")]
mod station;
mod watchdog;
