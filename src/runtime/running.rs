//! Ways to run a whole app: in real time, on a thread of its own, by hand-fed time, and
//! several times over to compare.

pub(crate) mod diagnostics;
pub(crate) mod handle;
pub(crate) mod harness;
pub(crate) mod headless;
pub(crate) mod signals;
pub(crate) mod trace;
#[cfg(unix)]
pub(crate) mod unix;
pub(crate) mod verify;
