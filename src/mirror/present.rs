//! The window's side: a clock that moves through the states, and applies each as it gets there.

use std::collections::VecDeque;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_time::{Real, Time};

use super::playhead::Playhead;
use super::simulation::Simulation;
use super::state::{Interval, Mail, State};
use super::status::SimStatus;
use crate::runtime::save::assembly::Assembler;
use crate::runtime::state::id::sort_by_id;
use crate::{SimId, SimIds};

/// The window takes no more states while it has this many, which bounds their memory.
const MOST_IN_HAND: usize = 256;
/// An entity that the window's own code gives a [`SimId`] gets one above any of the simulation's.
const FIRST_OWN_ID: u64 = 1 << 62;

/// The simulated time that the mirror shows. It runs behind the simulation by about as much as a
/// tick takes, and only forwards, unless it has [`Snapped`].
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct PresentationClock {
    elapsed_s: f64,
    delta_s: f64,
    lag_s: f64,
    pub(super) snaps: u64,
}

impl PresentationClock {
    /// Simulated time since loading ended, as in [`SimClock::elapsed_s`](crate::SimClock).
    pub fn elapsed_s(&self) -> f64 {
        self.elapsed_s
    }

    /// The simulated time that this frame has passed through, for animations that follow the speed.
    pub fn delta_s(&self) -> f64 {
        self.delta_s
    }

    /// The wall time until the newest state will show.
    pub fn lag_s(&self) -> f64 {
        self.lag_s
    }
}

/// The mirror and its clock have jumped: to the first state, or at a load, a reset or a seek.
#[derive(Message, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapped;

#[derive(Resource, Default)]
pub(super) struct Presenter {
    states: VecDeque<State>,
    /// How much of the first state's way has been played, once that has begun.
    played_s: Option<f64>,
    /// The time of the state that was applied last.
    from_s: f64,
    playhead: Playhead,
}

impl Presenter {
    pub(super) fn take_from(&mut self, mail: &mut Mail) {
        let room = MOST_IN_HAND.saturating_sub(self.states.len()).min(mail.states.len());
        for state in mail.states.drain(..room) {
            self.playhead.note_gap(state.gap_s);
            self.states.push_back(state);
        }
    }

    fn reserve_s(&self) -> f64 {
        self.states.iter().map(|state| state.lasts_s).sum::<f64>() - self.played_s.unwrap_or(0.0)
    }

    fn play(&mut self, world: &mut World, mut left_s: f64) {
        while let Some(state) = self.states.front_mut() {
            let interval = Interval { from_s: self.from_s, to_s: state.time_s };
            if self.played_s.is_none() && state.lasts_s > 0.0 {
                state.changes.iter_mut().for_each(|change| change.begin(world, interval));
            }
            let played_s = self.played_s.take().unwrap_or(0.0) + left_s;
            // Sums of the same times in another order may fall short by a rounding error.
            if played_s < state.lasts_s - 1e-9 {
                let share = played_s / state.lasts_s;
                let now_s = interval.from_s + (interval.to_s - interval.from_s) * share;
                move_clock(world, now_s);
                state.changes.iter_mut().for_each(|change| change.pass(world, now_s));
                self.played_s = Some(played_s);
                return;
            }
            (left_s, self.from_s) = ((played_s - state.lasts_s).max(0.0), state.time_s);
            self.states.pop_front().into_iter().for_each(|state| apply(state, world));
        }
    }
}

pub(super) fn set_up(app: &mut App) {
    let mut ids = SimIds::default();
    ids.last = FIRST_OWN_ID;
    app.insert_resource(ids)
        .insert_resource(Presenter::default())
        .insert_resource(PresentationClock::default())
        .insert_resource(SimStatus::default())
        .add_message::<Snapped>();
}

pub(super) fn present(world: &mut World) {
    // Observers run while states are applied, and need the whole world.
    let mut presenter = std::mem::take(&mut *world.resource_mut::<Presenter>());
    let frame_s = world.resource::<Time<Real>>().delta_secs_f64();
    let has_ended = world.resource::<Simulation>().ended().is_some();
    let more_is_coming = world.resource::<SimStatus>().is_running() && !has_ended;
    let reserve_s = presenter.reserve_s();
    let played_s = presenter.playhead.advance(frame_s, reserve_s, more_is_coming);
    let mut clock = world.resource_mut::<PresentationClock>();
    (clock.delta_s, clock.lag_s) = (0.0, reserve_s - played_s);
    presenter.play(world, played_s);
    *world.resource_mut::<Presenter>() = presenter;
}

fn move_clock(world: &mut World, to_s: f64) {
    let mut clock = world.resource_mut::<PresentationClock>();
    clock.delta_s += (to_s - clock.elapsed_s).max(0.0);
    clock.elapsed_s = clock.elapsed_s.max(to_s);
}

fn apply(State { time_s, snaps, changes, despawned, .. }: State, world: &mut World) {
    if snaps {
        let mut clock = world.resource_mut::<PresentationClock>();
        (clock.elapsed_s, clock.snaps) = (time_s, clock.snaps + 1);
        world.write_message(Snapped);
    }
    move_clock(world, time_s);

    // All entities come first, since components may refer to each other's.
    let (mut new, ids) = (Vec::new(), world.resource::<SimIds>());
    for change in &changes {
        change.entities(&mut |id| new.extend(ids.entity(id).is_none().then_some((id, 0))));
    }
    for id in in_order(new) {
        world.spawn(id);
    }
    let mut arrivals = Vec::new();
    changes.into_iter().for_each(|change| change.apply(world, &mut arrivals));
    // By now those that live on have left their relationships, and so are not taken along.
    world.flush();
    for id in in_order(despawned.into_iter().map(|id| (id, 0)).collect()) {
        if let Some(entity) = world.resource::<SimIds>().entity(id) {
            world.despawn(entity);
        }
    }
    let owners = arrivals.iter().flat_map(|column| column.ids()).map(|&id| (id, 0)).collect();
    let mut assembler = Assembler::new(arrivals);
    for id in in_order(owners) {
        if let Some(entity) = world.resource::<SimIds>().entity(id) {
            assembler.insert_all(world, id, entity);
        }
    }
}

/// Each id once, rising.
fn in_order(ids: Vec<(SimId, usize)>) -> impl Iterator<Item = SimId> {
    let mut ids = sort_by_id(ids);
    ids.dedup();
    ids.into_iter().map(|(id, _)| id)
}
