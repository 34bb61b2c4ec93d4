//! Catches what goes wrong in a user's code, and repairs what a panic has left half done.
//!
//! A failure comes in one of two ways. A panic unwinds to a [`catch`]. Errors of queued commands and
//! observers, and panics that Bevy has caught itself, go to the world's error handler, which is
//! ours while the simulation runs, and waits in [`incidents`]. Either may have cut a spawn or a
//! despawn short, so a [`repair`] follows.

pub(crate) mod catch;
pub(crate) mod incidents;
pub(crate) mod repair;

use bevy_app::{App, Plugin};
use bevy_ecs::prelude::*;

use super::resources::DefaultResources;
use catch::catch_panic;
use incidents::{Failure, Mark, with_own_handler};

/// The list of repairs.
#[derive(Default, Debug)]
pub(crate) struct UnwindPlugin;

impl Plugin for UnwindPlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<repair::Repairs>();
    }
}

/// Runs `work` and the commands that it queues, and returns the first failure among them. The
/// caller must see to a [`repair`](repair::repair), which can serve several such calls.
pub(crate) fn catch_failure(
    world: &mut World,
    work: &mut dyn FnMut(&mut World),
) -> Result<(), Failure> {
    with_own_handler(world, &mut |world| {
        let mark = Mark::now();
        let panic = catch_panic(|| work(world)).err();
        // Our handler never unwinds, so this cannot.
        world.flush();
        mark.take_failure(panic).map_or(Ok(()), Err)
    })
}

/// Like [`catch_failure`], with the repair.
pub(crate) fn attempt<R>(
    world: &mut World,
    work: impl FnOnce(&mut World) -> R,
) -> Result<R, String> {
    let (mut work, mut result) = (Some(work), None);
    attempt_erased(world, &mut |world| result = work.take().map(|work| work(world)))?;
    Ok(result.expect("work that has not failed has a result"))
}

fn attempt_erased(world: &mut World, work: &mut dyn FnMut(&mut World)) -> Result<(), String> {
    catch_failure(world, work).map_err(|failure| {
        repair::repair(world, &failure);
        failure.message
    })
}
