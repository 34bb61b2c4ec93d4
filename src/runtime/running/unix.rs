//! The calls about signals and limits that the standard library lacks.
#![expect(unsafe_code, reason = "no safe wrapper reads what a signal does without changing it")]

use libc::{c_int, sighandler_t};

/// What `signal` does now: `SIG_DFL`, `SIG_IGN` or a handler.
pub(super) fn disposition(signal: c_int) -> sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

pub(super) fn ignore(signal: c_int) {
    // SAFETY: `SIG_IGN` runs no code when the signal comes.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// How many files and sockets this process may have open.
#[cfg(feature = "server")]
pub(crate) fn most_open_files() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only writes to `limit`, and leaves it as it is if it fails.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}
