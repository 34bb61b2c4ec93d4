//! Ways to run a whole app: in real time, on a thread of its own, by hand-fed time, from a
//! journal, and several times over to compare.

pub(crate) mod diagnostics;
pub(crate) mod handle;
pub(crate) mod harness;
pub(crate) mod headless;
pub(crate) mod replay;
pub(crate) mod signals;
pub(crate) mod verify;
