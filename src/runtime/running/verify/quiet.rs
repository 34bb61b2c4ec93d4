//! Keeps the log of `verify` short. Its runs pause and slow down on purpose, and repeat each other.

use std::collections::BTreeSet;
use std::fmt::{Debug, Write};
use std::sync::{Mutex, PoisonError};

use tracing::dispatcher::{self, DefaultGuard, Dispatch};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

/// Passes on this thread's warnings and errors, each once, and nothing else.
pub(super) fn until_dropped() -> DefaultGuard {
    let quiet = Quiet { usual: dispatcher::get_default(Dispatch::clone), shown: Mutex::default() };
    dispatcher::set_default(&Dispatch::new(quiet))
}

struct Quiet {
    usual: Dispatch,
    shown: Mutex<BTreeSet<String>>,
}

impl Subscriber for Quiet {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !metadata.is_span() && *metadata.level() <= Level::WARN && self.usual.enabled(metadata)
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(text, "{value:?}"));
        if self.shown.lock().unwrap_or_else(PoisonError::into_inner).insert(text) {
            self.usual.event(event);
        }
    }

    // No span is enabled, so none of these is called.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
