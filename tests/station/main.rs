//! The station, through the library: each kind and command against a closed form, and the ledgers
//! and the hash against random stations.

mod balance;
mod commands;
mod extending;
mod gas;
mod life;
mod pipes;
mod plumbing;
mod power;
mod random;
mod registry;
mod rig;
mod sameness;
mod sky;
mod turns;
