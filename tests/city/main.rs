//! Deadline jobs, the city that depends on them, and the commands that run it.

mod agents;
mod closures;
mod jobs;
mod paths_command;
mod sameness;
mod scenarios;
mod solvers;
mod town;
mod view;
