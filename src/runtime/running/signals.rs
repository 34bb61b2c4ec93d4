//! SIGINT and SIGTERM, as a request to exit after the frame.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use bevy_app::{App, AppExit, First, Plugin};
use bevy_ecs::prelude::*;

/// The status of a process that is interrupted, by the shell's convention.
const INTERRUPTED: i32 = 130;

static SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Turns SIGINT and SIGTERM into `AppExit::Success`, so that the app shuts down cleanly. A second
/// signal ends the process at once, in case a system is stuck.
///
/// If Bevy's `TerminalCtrlCHandlerPlugin` was added first, that one stays in charge.
#[derive(Default, Debug)]
pub struct SignalPlugin;

impl Plugin for SignalPlugin {
    fn build(&self, app: &mut App) {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            let installed = ctrlc::set_handler(|| {
                if SIGNALLED.swap(true, Ordering::Relaxed) {
                    std::process::exit(INTERRUPTED);
                }
            });
            if let Err(error) = installed {
                tracing::debug!("signals are left to another handler: {error}");
            }
        });
        app.add_systems(First, exit_on_signal);
    }
}

fn exit_on_signal(mut exit: MessageWriter<AppExit>) {
    if SIGNALLED.load(Ordering::Relaxed) {
        tracing::info!("a signal asks the program to end");
        exit.write(AppExit::Success);
    }
}
