//! The station, through the library: each kind and command against a closed form, and the ledgers
//! and the hash against random stations.

mod audit;
mod balance;
mod building;
mod commands;
mod demo;
mod diff;
mod extending;
mod flow;
mod gas;
mod grants;
mod growth;
mod heat;
mod history;
mod life;
#[path = "../../benches/scenes/lived_in.rs"]
pub mod lived_in;
mod ordinary;
mod pipes;
mod plumbing;
mod power;
mod random;
mod registry;
mod rig;
mod rules;
mod sameness;
#[path = "../../benches/scenes/growth.rs"]
pub mod scenes;
mod sky;
mod teamwork;
mod turns;
mod view;
mod walking;
mod wiring;
#[path = "../../benches/scenes/world.rs"]
pub mod world;
