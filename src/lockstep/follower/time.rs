//! Shows the host's speed and holds in a follower's own, and sets the pace of its steps.

use std::time::Instant;

use bevy_ecs::prelude::*;

use super::backlog::Backlog;
use super::pace::{Buffer, Pace, Standing};
use crate::lockstep::wire::{HostTime, one_line};
use crate::{Hold, Holds, SimClock, SimSpeed, Stepper};

/// No more of the host's holds are shown.
const MOST_HOLDS: usize = 32;

pub(super) struct Time {
    /// The host's, as of the position that the world is at.
    pub(super) host: HostTime,
    /// The speed that was last selected here, once one has been.
    selected: Option<f64>,
    buffer: Buffer,
    paced: Instant,
}

impl Time {
    pub(super) fn new(now: Instant) -> Self {
        Self { host: HostTime::default(), selected: None, buffer: Buffer::default(), paced: now }
    }

    pub(super) fn set(&mut self, mut host: HostTime) {
        host.holds = host.holds.iter().take(MOST_HOLDS).map(|text| one_line(text, 200)).collect();
        self.host = host;
    }

    /// The speed that the game has selected here since the host's was shown, if it has.
    pub(super) fn speed_asked_for(&self, world: &World) -> Option<f64> {
        let speed = world.resource::<SimSpeed>().selected_speed();
        self.selected.is_some_and(|shown| shown != speed).then_some(speed)
    }

    pub(super) fn show_speed(&mut self, world: &mut World) {
        let speed = self.host.selected_speed;
        self.selected = world.resource_mut::<SimSpeed>().select(speed).ok().map(|()| speed);
    }

    /// Puts the host's holds and the follower's `own` in place of those from before.
    pub(super) fn show_holds(&self, world: &mut World, own: Option<Hold>) {
        let is_shown = |hold: &Hold| matches!(hold, Hold::Host(_) | Hold::HostLost);
        let held = world.resource::<Holds>().paused_by();
        let mut wanted: Vec<_> =
            self.host.holds.iter().cloned().map(Hold::Host).chain(own).collect();
        // A fault halts both sides, and is one reason all the same.
        let derived = || held.iter().filter(|hold| !is_shown(hold));
        wanted.retain(|hold| derived().all(|other| other.to_string() != hold.to_string()));
        let outdated = held.iter().filter(|hold| is_shown(hold) && !wanted.contains(hold));
        for hold in outdated.cloned().collect::<Vec<_>>() {
            world.resource_mut::<Holds>().set(&hold, false);
        }
        for hold in &wanted {
            world.resource_mut::<Holds>().set(hold, true);
        }
    }

    /// Sets the pace of the coming steps. A host that is held runs only steps that were asked for by
    /// number, so those run flat out here too.
    pub(super) fn set_pace(&mut self, world: &mut World, backlog: &Backlog, now: Instant) {
        let dt_s = (now - std::mem::replace(&mut self.paced, now)).as_secs_f64();
        let HostTime { selected_speed, speed, .. } = self.host;
        let owed = world.resource::<Stepper>().owed().min(backlog.steps());
        let is_held = world.resource::<Holds>().is_paused() || speed.min(selected_speed) == 0.0;
        let pace = if is_held || owed > 0 {
            self.buffer = Buffer::default();
            Pace::FlatOut(if is_held { backlog.steps() } else { owed })
        } else {
            let standing = Standing {
                steps: backlog.steps(),
                frame_time: world.resource::<SimSpeed>().frame_time(),
                rate: speed * f64::from(world.resource::<SimClock>().steps_per_second()),
                awaited: backlog
                    .awaited()
                    .map(|(steps, since)| (steps, (now - since).as_secs_f64())),
            };
            self.buffer.plan(dt_s, standing)
        };
        let (steps, share) = match pace {
            Pace::FlatOut(steps) => (steps, None),
            Pace::Even(factor) => (0, Some(factor * (speed / selected_speed).min(1.0))),
        };
        world.resource_mut::<SimSpeed>().set_pace(share);
        let mut stepper = world.resource_mut::<Stepper>();
        stepper.cancel();
        stepper.request(steps);
    }
}
