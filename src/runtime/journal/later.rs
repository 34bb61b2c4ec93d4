//! Work on a capture that goes on beside the steps, unless it is too small to be worth a thread.

use std::thread::JoinHandle;

/// A result that may still be in the making.
pub(crate) enum Later<T> {
    Done(T),
    Running(JoinHandle<T>),
}

impl<T: Send + 'static> Later<T> {
    /// Does `work` on a thread of its own if it `is_large`, and otherwise at once.
    pub(crate) fn start(is_large: bool, work: Box<dyn FnOnce() -> T + Send>) -> Self {
        if is_large { Self::Running(std::thread::spawn(work)) } else { Self::Done(work()) }
    }

    pub(crate) fn is_done(&self) -> bool {
        match self {
            Self::Done(_) => true,
            Self::Running(thread) => thread.is_finished(),
        }
    }

    pub(crate) fn wait(self) -> T {
        match self {
            Self::Done(result) => result,
            Self::Running(thread) => {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
        }
    }
}
