//! Lockstep through its public API: a host and its followers in one process, on hand-fed time.
//! `tests/server/lockstep.rs` has the tests with real processes.

#[allow(dead_code, reason = "it is the runtime tests' own")]
#[path = "../runtime/farm.rs"]
mod farm;
mod line;
#[path = "../runtime/log.rs"]
mod log;
mod table;

mod commands;
mod desyncs;
mod joining;
mod leaving;
mod time;
mod trust;
mod windows;
