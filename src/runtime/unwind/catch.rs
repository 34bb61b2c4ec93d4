//! Turns a panic into a message.
//!
//! A caught panic is logged once, as a fault, so the panic hook is kept from printing it each
//! time. With `RUST_BACKTRACE` set, it prints as usual. Panics anywhere else are untouched.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
    /// How many failures this thread has dealt with.
    pub(super) static CAUGHT: Cell<u64> = const { Cell::new(0) };
    static PANICS: Cell<u64> = const { Cell::new(0) };
}

/// How many panics this thread has dealt with.
pub(crate) fn panics_so_far() -> u64 {
    PANICS.get()
}

/// Runs `work`, and returns the message and location of its panic, if it has one.
///
/// Use it to keep one entity's panic from stopping its whole system, and list the message in
/// [`Faults`](crate::Faults). What `work` changed before it panicked stays changed.
///
/// ```
/// let failure = bevy_simloop::catch_panic(|| panic!("no such crop")).unwrap_err();
/// assert!(failure.starts_with("no such crop"));
/// ```
#[inline]
pub fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    let outer = CATCHING.replace(true);
    let result = catch_within(work);
    CATCHING.set(outer);
    result.map_err(|payload| describe(&*payload))
}

/// Catches a panic in hot code that already runs inside a [`catch_panic`]. It costs nothing unless
/// `work` panics.
#[inline(always)]
pub(crate) fn catch_within<R>(work: impl FnOnce() -> R) -> Result<R, Box<dyn Any + Send>> {
    panic::catch_unwind(AssertUnwindSafe(work))
}

#[cold]
pub(crate) fn describe(payload: &(dyn Any + Send)) -> String {
    CAUGHT.set(CAUGHT.get() + 1);
    PANICS.set(PANICS.get() + 1);
    let message = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("a panic with no message");
    match LOCATION.take() {
        Some(location) => format!("{message} (at {location})"),
        None => message.to_owned(),
    }
}

/// Says, until it is dropped, that Bevy will catch this thread's panics for our error handler.
pub(crate) struct Catching(bool);

impl Catching {
    pub(crate) fn begin() -> Self {
        Self(CATCHING.replace(true))
    }
}

impl Drop for Catching {
    fn drop(&mut self) {
        CATCHING.set(self.0);
    }
}

/// Lets one thread catch a panic on behalf of another, where it is then raised again.
#[derive(Clone, Copy)]
pub(crate) struct Relay {
    /// Whether the other thread will catch it, and so doesn't want it printed.
    catching: bool,
}

/// A panic on its way from one thread to another.
pub(crate) struct Relayed {
    payload: Box<dyn Any + Send>,
    location: Option<String>,
}

impl Relay {
    pub(crate) fn to_this_thread() -> Self {
        Self { catching: CATCHING.get() }
    }

    #[inline]
    pub(crate) fn catch<R>(self, work: impl FnOnce() -> R) -> Result<R, Relayed> {
        let outer = CATCHING.replace(self.catching);
        let result = catch_within(work);
        CATCHING.set(outer);
        result.map_err(|payload| Relayed { payload, location: LOCATION.take() })
    }
}

impl Relayed {
    pub(crate) fn raise(self) -> ! {
        LOCATION.set(self.location);
        panic::resume_unwind(self.payload)
    }
}

pub(crate) fn quiet_caught_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let wants_backtraces = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if CATCHING.get() {
                LOCATION.set(info.location().map(ToString::to_string));
            }
            if wants_backtraces || !CATCHING.get() {
                usual(info);
            }
        }));
    });
}
