//! Keeps Bevy's clocks in step with ours, so that its own controls and its plugins keep working.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time, Virtual};

use super::speed::SimSpeed;
use crate::runtime::state::clock::SimClock;

/// Makes `Time<Virtual>`'s relative speed and ours agree: whichever has changed since both were
/// `agreed` sets the other. Returns the speed that they now have.
pub(super) fn share_speed(world: &mut World, agreed: f64) -> f64 {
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
    ours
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
    let clock = world.resource::<SimClock>();
    let mut time = Time::<Fixed>::from_duration(clock.timestep());
    let elapsed_ns = clock.timestep().as_nanos() * u128::from(clock.step());
    time.advance_by(Duration::from_nanos(elapsed_ns.try_into().unwrap_or(u64::MAX)));
    time.advance_by(Duration::ZERO);
    world.insert_resource(time);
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
