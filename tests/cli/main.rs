//! The real program on stations: its flags, its output, its exit statuses and bad input.

mod bad_input;
mod cases;
mod damage;
mod folder;
mod limits;
mod outputs;
mod running;
mod saves;
mod spellings;
