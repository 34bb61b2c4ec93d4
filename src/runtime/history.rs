//! The history: keyframes and the records between them, kept in memory so that any past frame can
//! be shown again.
//!
//! The [`timeline`] holds them, and [`thinning`] keeps it within its budget. [`keeping`] adds to it
//! as the world runs, with each state made small by [`packing`]. To seek, [`travel`] restores the
//! last keyframe before the frame and feeds the records after it to the journal's player.

pub(crate) mod commands;
#[cfg(all(feature = "cli", feature = "server"))]
pub(crate) mod from_journal;
mod keeping;
#[cfg(feature = "server")]
pub(crate) mod marks;
mod packing;
pub(crate) mod state;
mod thinning;
mod timeline;
pub(crate) mod travel;

use bevy_app::{App, Plugin};

use super::command::registry::CommandRegistry;
use super::journal::recording::Recordings;
use super::stepping::listeners::StepListeners;
use state::History;

/// Keeps a [`History`] of the world from the end of its loading on, and adds the commands
/// [`Seek`](crate::commands::Seek) and [`Branch`](crate::commands::Branch). Add it after
/// [`SimLoopPlugins`](crate::SimLoopPlugins). Whatever is saved is in the history, with no more code.
///
/// ```
/// # use bevy_simloop::{Harness, History, HistoryAppExt, HistoryPlugin, prelude::*};
/// let mut sim = Harness::new();
/// sim.add_plugins(HistoryPlugin::default()).run_steps(100)?;
/// let (frame, hash) = (sim.get::<SimClock>().frame_index(), sim.hash());
/// sim.run_steps(500)?;
///
/// sim.seek(frame)?;
/// assert_eq!(sim.hash(), hash);
/// assert_eq!(sim.get::<History>().newest_frame(), frame + 500);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct HistoryPlugin {
    budget: usize,
    keyframe_every: Option<u64>,
}

impl Default for HistoryPlugin {
    /// A budget of 256 MiB.
    fn default() -> Self {
        Self::with_budget(256 << 20)
    }
}

impl HistoryPlugin {
    /// A history of at most this many bytes. With 0 there is none, and a seek says so.
    pub fn with_budget(bytes: usize) -> Self {
        Self { budget: bytes, keyframe_every: None }
    }

    /// Takes a keyframe every so many steps, whatever that costs. A seek runs up to this many
    /// steps. Without it the interval is 48 ticks, and longer where the budget or the world's speed
    /// asks for that.
    #[must_use]
    pub fn keyframe_every(self, steps: u64) -> Self {
        Self { keyframe_every: Some(steps.max(1)), ..self }
    }

    /// Unlike adding a plugin, this works in an app that has started.
    pub(crate) fn add_to(&self, app: &mut App) {
        CommandRegistry::add_yielding::<commands::Seek>(app);
        CommandRegistry::add_yielding::<commands::Branch>(app);
        if self.budget > 0 {
            let history = History::new(self.budget, self.keyframe_every, app.world());
            let world = app.insert_resource(history).add_observer(travel::on_restored).world_mut();
            Recordings::listen(world, travel::note);
            world.resource_mut::<StepListeners>().visit_with(travel::visit);
        }
    }
}

impl Plugin for HistoryPlugin {
    fn build(&self, app: &mut App) {
        self.add_to(app);
    }
}
