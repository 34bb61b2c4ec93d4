//! The error handler that the simulation runs under.
//!
//! Bevy's default handler panics, which drops the commands that are still queued and loses any
//! schedule that it unwinds through. A logging one hides the failure. Ours notes it and returns. A
//! handler is a plain function, so the notes wait in the thread until whoever ran the code takes
//! them.

use std::cell::{Cell, RefCell};

use bevy_ecs::error::{ErrorContext, FallbackErrorHandler, Severity, match_severity};
use bevy_ecs::prelude::*;
use bevy_ecs::world::WorldId;

use super::catch::{CAUGHT, describe};

thread_local! {
    /// The world for which this thread takes notes.
    static LISTENING: Cell<Option<WorldId>> = const { Cell::new(None) };
    static NOTED: RefCell<Vec<Incident>> = const { RefCell::new(Vec::new()) };
}

struct Incident {
    /// The count of [`CAUGHT`] before it.
    number: u64,
    context: ErrorContext,
    message: String,
    panicked: bool,
}

/// All that went wrong in one piece of work.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// The message of the first thing that did.
    pub(crate) message: String,
    /// Whether any of it was a panic, and not just an error.
    pub(crate) panicked: bool,
    /// Whether a one-shot system that a command ran was among what panicked.
    pub(crate) in_one_shot: bool,
}

impl Failure {
    pub(crate) fn panic(message: String) -> Self {
        Self { message, panicked: true, in_one_shot: false }
    }

    /// Adds a later failure. A panic's message is worth more than that of a mere error.
    pub(crate) fn and(self, later: Self) -> Self {
        let in_one_shot = self.in_one_shot || later.in_one_shot;
        let worse = if later.panicked && !self.panicked { later } else { self };
        Self { in_one_shot, ..worse }
    }
}

impl Incident {
    fn into_failure(self) -> Failure {
        let Self { context, message, panicked, .. } = self;
        let name = context.name().to_string();
        let is_command = matches!(context, ErrorContext::Command { .. });
        let in_one_shot = panicked && is_command && name.contains("commands::command::run_system");
        let message = match is_command {
            // A command's name is mostly that of Bevy's closures around it.
            true if panicked => message,
            true => format!("a queued command failed: {message}"),
            false => format!("the {} `{name}` failed: {message}", context.kind()),
        };
        Failure { message, panicked, in_one_shot }
    }
}

/// Whether an error is a fault, and not just something to log.
pub(crate) fn is_severe(error: &BevyError) -> bool {
    error.severity() >= Severity::Error
}

pub(crate) fn note(mut error: BevyError, context: ErrorContext) {
    if !is_severe(&error) {
        return match_severity(error, context);
    } else if LISTENING.get().is_none() {
        // This is a thread of Bevy's, and only a panic gets from here to the stepping thread.
        return bevy_ecs::error::panic(error, context);
    }
    let (number, payload) = (CAUGHT.get(), error.take_payload());
    let message = match &payload {
        Some(panic) => describe(&**panic),
        None => error.to_string().trim_end().to_owned(),
    };
    CAUGHT.set(number + 1);
    let incident = Incident { number, context, message, panicked: payload.is_some() };
    NOTED.with_borrow_mut(|noted| noted.push(incident));
}

/// A moment on one thread, from which on failures can be asked for.
#[derive(Clone, Copy)]
pub(crate) struct Mark(u64);

impl Mark {
    #[inline(always)]
    pub(crate) fn now() -> Self {
        Self(CAUGHT.get())
    }

    /// Whether nothing was noted or caught since.
    #[inline(always)]
    pub(crate) fn is_clean(self) -> bool {
        self.0 == CAUGHT.get()
    }

    fn take(self, wanted: fn(&ErrorContext) -> bool) -> Vec<Incident> {
        let is_wanted = |noted: &mut Incident| noted.number >= self.0 && wanted(&noted.context);
        NOTED.with_borrow_mut(|noted| noted.extract_if(.., is_wanted).collect())
    }

    /// Takes the name and the message of each run condition that has failed since.
    pub(crate) fn take_conditions(self) -> Vec<(String, String)> {
        let failed = self.take(|context| matches!(context, ErrorContext::RunCondition { .. }));
        failed.into_iter().map(|noted| (noted.context.name().to_string(), noted.message)).collect()
    }

    /// Takes all that was noted since. `panic` is the message of a panic that ended the work.
    pub(crate) fn take_failure(self, panic: Option<String>) -> Option<Failure> {
        if self.is_clean() {
            return None;
        }
        let noted = self.take(|_| true).into_iter().map(Incident::into_failure);
        noted.chain(panic.map(Failure::panic)).reduce(Failure::and)
    }
}

/// Makes this thread take notes, until it is dropped.
pub(crate) struct Listening(Option<WorldId>);

impl Listening {
    pub(crate) fn to(world: WorldId) -> Self {
        Self(LISTENING.replace(Some(world)))
    }

    /// Whether this thread is inside [`with_own_handler`] for `world`.
    #[inline]
    pub(crate) fn is_for(world: &World) -> bool {
        LISTENING.get() == Some(world.id())
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        LISTENING.set(self.0);
    }
}

/// Runs `work` with our error handler in place of the app's.
#[inline]
pub(crate) fn with_own_handler<R>(world: &mut World, work: &mut dyn FnMut(&mut World) -> R) -> R {
    if Listening::is_for(world) {
        return work(world);
    }
    let _listening = Listening::to(world.id());
    let theirs = swap_handler(world, Some(FallbackErrorHandler(note)));
    let result = work(world);
    swap_handler(world, theirs);
    result
}

/// An app that has no handler must get none back, since `App::set_error_handler` replaces none.
fn swap_handler(
    world: &mut World,
    new: Option<FallbackErrorHandler>,
) -> Option<FallbackErrorHandler> {
    match (world.get_resource_mut::<FallbackErrorHandler>(), new) {
        (Some(mut old), Some(new)) => Some(std::mem::replace(&mut *old, new)),
        (None, Some(new)) => {
            world.insert_resource(new);
            None
        }
        (_, None) => world.remove_resource(),
    }
}
