//! The real program on stations: its flags, its output, its exit statuses and bad input.

mod bad_input;
mod bench;
mod cases;
mod damage;
mod diff;
mod folder;
#[cfg(feature = "city")]
mod formats;
mod growth;
mod limits;
mod outputs;
mod running;
mod saves;
#[path = "../../benches/scenes/growth.rs"]
pub mod scenes;
mod settings;
mod spellings;
mod sweeps;
mod trace;
