//! A simulation on its own thread, as the window's app sees it.

mod window;

mod clock;
mod contents;
mod ending;
mod lockstep;
mod station;
