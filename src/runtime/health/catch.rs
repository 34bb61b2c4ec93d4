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
}

/// Runs `work`, and returns the message and location of its panic, if it has one.
///
/// Use it to keep one entity's panic from stopping its whole system, and list the message in
/// [`Faults`](crate::Faults). What `work` changed before it panicked stays changed.
#[inline]
pub fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    let outer = CATCHING.replace(true);
    let result = catch_within(work);
    CATCHING.set(outer);
    result.map_err(|payload| describe(&*payload))
}

/// For hot code that already runs inside a [`catch_panic`]: it costs nothing unless `work` panics.
#[inline(always)]
pub(super) fn catch_within<R>(work: impl FnOnce() -> R) -> Result<R, Box<dyn Any + Send>> {
    panic::catch_unwind(AssertUnwindSafe(work))
}

#[cold]
pub(super) fn describe(payload: &(dyn Any + Send)) -> String {
    let message = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("a panic with no message");
    match LOCATION.take() {
        Some(location) => format!("{message} (at {location})"),
        None => message.to_owned(),
    }
}

pub(crate) fn quiet_caught_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let wants_backtraces = std::env::var_os("RUST_BACKTRACE").is_some_and(|it| it != "0");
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
