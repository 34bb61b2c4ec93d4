//! The runtime, through its public API and with no crate feature. Each module is one behaviour,
//! apart from the first three, which the others build on.

mod child;
mod farm;
mod log;

mod beside_bevy;
mod capture;
mod commands;
mod damaged_saves;
mod diff;
mod faults;
mod formats;
mod handle;
mod headless;
mod history;
mod intervals;
mod journal;
mod life_cycle;
mod loading;
mod managers;
mod memory;
mod messages;
mod migration;
mod pacing;
mod pause;
mod player;
mod profile;
mod references;
mod saves;
mod threaded;
mod verify;
