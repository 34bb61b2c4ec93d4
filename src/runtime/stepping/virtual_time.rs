//! Keeps Bevy's clocks in step with ours, so that its own controls and its plugins keep working.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time, Virtual};

use super::settings::SimSettings;
use super::speed::SimSpeed;
use crate::runtime::state::clock::SimClock;

/// The speed that `Time<Virtual>` and [`SimSpeed`] both had when they were last compared. There is
/// none before the first frame.
#[derive(Resource, Default)]
pub(super) struct SharedSpeed(Option<f64>);

impl SharedSpeed {
    /// A relative speed that the app has set before its first frame becomes the configured one.
    pub(super) fn start(world: &mut World) {
        let relative_speed = world.resource::<Time<Virtual>>().relative_speed_f64();
        if relative_speed != 1.0 {
            world.resource_mut::<SimSettings>().speed = relative_speed;
        }
        world.resource_mut::<Self>().0 = Some(relative_speed);
    }

    /// Makes the two speeds agree: whichever has changed sets the other. Returns that speed.
    pub(super) fn reconcile(world: &mut World) -> Option<f64> {
        let agreed = world.resource::<Self>().0?;
        let theirs = world.resource::<Time<Virtual>>().relative_speed_f64();
        let mut speed = world.resource_mut::<SimSpeed>();
        if theirs != agreed
            && let Err(error) = speed.select(theirs)
        {
            tracing::warn!("the relative speed of virtual time is ignored: {error}");
        }
        let ours = speed.selected_speed();
        if ours != theirs {
            world.resource_mut::<Time<Virtual>>().set_relative_speed_f64(ours);
        }
        if ours != agreed {
            world.resource_mut::<Self>().0 = Some(ours);
        }
        Some(ours)
    }
}

/// `Time<Fixed>` follows the clock, so a rate that the app has set there has no effect.
pub(super) fn warn_of_own_timestep(world: &World) {
    let theirs = world.resource::<Time<Fixed>>().timestep();
    let ours = world.resource::<SimClock>().timestep();
    if theirs != Time::<Fixed>::default().timestep() && theirs.abs_diff(ours).as_micros() > 0 {
        tracing::warn!(
            "the timestep of {theirs:?} in Time<Fixed> is replaced by {ours:?}; \
             set the rate with SimClock::new"
        );
    }
}

/// Gives the world a new `Time<Fixed>` at the clock's step, since the old one cannot go back.
pub(super) fn restart_fixed_time(world: &mut World) {
    world.insert_resource(world.resource::<SimClock>().fixed_time());
}

/// Sets `overstep_fraction()` to `frame_time`, and gives `Time` back to the frame's schedules.
pub(super) fn end_batch(world: &mut World) {
    let frame_time = world.resource::<SimSpeed>().frame_time();
    let mut fixed = world.resource_mut::<Time<Fixed>>();
    let overstep = fixed.timestep().mul_f64(frame_time);
    fixed.discard_overstep(Duration::MAX);
    fixed.accumulate_overstep(overstep);
    *world.resource_mut::<Time>() = world.resource::<Time<Virtual>>().as_generic();
}
