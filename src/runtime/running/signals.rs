//! SIGINT, SIGTERM and SIGHUP, as a request to exit after the frame.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bevy_app::{App, AppExit, First, Plugin, PreStartup};
use bevy_ecs::prelude::*;

#[cfg(unix)]
use super::unix;
use crate::runtime::health::activity::Activity;

/// The status of a process that is interrupted, by the shell's convention.
const INTERRUPTED: i32 = 130;
/// Signals that come this soon after the first count as the same one. A terminal that closes sends
/// two at once, and so does `timeout`.
const SAME_REQUEST: Duration = Duration::from_millis(500);
/// How long after a signal the log first says what the exit waits for, and how often after that.
const FIRST_NOTICE: Duration = Duration::from_secs(1);
const NOTICE_EVERY: Duration = Duration::from_secs(10);

/// When the first signal came.
static SIGNALLED: OnceLock<Instant> = OnceLock::new();
/// Whether an app has begun to exit because of it.
static HEEDED: AtomicBool = AtomicBool::new(false);
/// What the app that started last is doing.
static ACTIVITY: Mutex<Option<Activity>> = Mutex::new(None);

/// Turns SIGINT, SIGTERM and SIGHUP into `AppExit::Success`, so that the app shuts down cleanly. If
/// that takes long, the log says what it waits for. Another signal, half a second or more after the
/// first, ends the process at once.
///
/// SIGHUP stays ignored under `nohup`. A write past `ulimit -f` fails like any other, in place of
/// ending the process with SIGXFSZ.
///
/// If Bevy's `TerminalCtrlCHandlerPlugin` was added first, that one stays in charge.
#[derive(Default, Debug)]
pub struct SignalPlugin;

impl Plugin for SignalPlugin {
    fn build(&self, app: &mut App) {
        listen();
        app.add_systems(PreStartup, share_activity).add_systems(First, exit_on_signal);
    }
}

/// Keeps the first signal from ending the process.
pub(crate) fn listen() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(install);
}

/// Whether a signal has asked the program to end.
pub(crate) fn was_signalled() -> bool {
    SIGNALLED.get().is_some()
}

fn install() {
    #[cfg(unix)]
    let ignores_hang_up = unix::disposition(libc::SIGHUP) == libc::SIG_IGN;
    if let Err(error) = ctrlc::set_handler(on_signal) {
        tracing::debug!("signals are left to another handler: {error}");
    }
    #[cfg(unix)]
    {
        if ignores_hang_up {
            unix::ignore(libc::SIGHUP);
        }
        if unix::disposition(libc::SIGXFSZ) == libc::SIG_DFL {
            unix::ignore(libc::SIGXFSZ);
        }
    }
}

/// Runs on a thread of `ctrlc`'s, and so even while a system is stuck.
fn on_signal() {
    if SIGNALLED.set(Instant::now()).is_ok() {
        // Without this thread the exit is just as clean, only silent.
        let _ = std::thread::Builder::new().name("exit notices".to_owned()).spawn(explain_delay);
    } else if SIGNALLED.wait().elapsed() >= SAME_REQUEST {
        std::process::exit(INTERRUPTED);
    }
}

/// Logs what keeps the process from ending, until it does.
fn explain_delay() {
    std::thread::sleep(FIRST_NOTICE);
    loop {
        let activity = ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let awaited = activity.and_then(|activity| activity.busy_in());
        let frame = || (!HEEDED.load(Relaxed)).then(|| "the end of the frame".to_owned());
        if let Some(awaited) = awaited.or_else(frame) {
            tracing::warn!(
                "the program is asked to end, and waits for {awaited}; \
                 another signal ends it at once, without saving"
            );
        }
        std::thread::sleep(NOTICE_EVERY);
    }
}

fn share_activity(activity: Option<Res<Activity>>) {
    *ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner) = activity.as_deref().cloned();
}

fn exit_on_signal(mut exit: MessageWriter<AppExit>) {
    if was_signalled() {
        HEEDED.store(true, Relaxed);
        tracing::info!("a signal asks the program to end");
        exit.write(AppExit::Success);
    }
}
