//! The real program on stations: its flags, its output, its exit statuses and bad input.

mod bad_input;
mod cases;
mod damage;
mod folder;
#[cfg(feature = "city")]
mod formats;
mod limits;
mod outputs;
mod running;
mod saves;
mod spellings;
