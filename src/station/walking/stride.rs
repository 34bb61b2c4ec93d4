//! What one walker does in a tick. It writes only itself and its batch's outcomes.
//!
//! After its turn, a walker's route is walkable and has the cost that the walker has noted. So a
//! route is checked only where the plan has changed, and checking it once more, as after a load,
//! changes nothing.

use bevy_ecs::prelude::*;

use super::decks::{spot, ways_out};
use super::walker::{Doors, Walker};
use crate::path::FloorPlan;
use crate::station::gas::{Atmosphere, Tile};
use crate::station::pos::Pos;
use crate::station::things::Place;
use crate::{Pool, Random, SimClock, SimId};

/// How many cells a wanderer draws in one tick, to find one that it would go to.
const PICKS: usize = 4;

/// Why a walker stands.
#[derive(Clone, Copy)]
pub(super) enum Halt {
    Arrived(Pos),
    NeedsRoute,
}

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Outcomes {
    /// The walkers that have entered another cell.
    pub moves: Vec<(SimId, Entity, Pos)>,
    pub halts: Vec<(SimId, Entity, Halt)>,
    /// The doors and hatches that walkers need open in this tick.
    pub doors: Vec<Pos>,
}

impl Outcomes {
    pub fn clear(&mut self) {
        self.moves.clear();
        self.halts.clear();
        self.doors.clear();
    }

    pub fn append(&mut self, other: &mut Self) {
        self.moves.append(&mut other.moves);
        self.halts.append(&mut other.halts);
        self.doors.append(&mut other.doors);
    }
}

/// The frozen world that the walkers of one tick share.
pub(super) struct Stride<'a> {
    plan: &'a FloorPlan,
    /// The box around the cells of the plan that have changed since the last tick.
    changed: Option<(Pos, Pos)>,
    atmosphere: &'a Atmosphere,
    random: &'a Random,
    step: u64,
    last_tick_step: u64,
    dt_s: f64,
}

impl<'a> Stride<'a> {
    pub fn new(
        plan: &'a FloorPlan,
        changed: Option<(Pos, Pos)>,
        atmosphere: &'a Atmosphere,
        clock: &SimClock,
        random: &'a Random,
    ) -> Self {
        let (step, dt_s) = (clock.step(), clock.tick_s());
        let last_tick_step = step.saturating_sub(clock.steps_per_tick().into());
        Self { plan, changed, atmosphere, random, step, last_tick_step, dt_s }
    }

    /// Prefetches the route, and the tiles around it, of a walker that may begin its next move in this tick.
    #[inline]
    pub fn prefetch(&self, pool: &Pool, walker: &Walker) {
        if let Some(waypoint) = walker.route.last()
            && walker.progress + walker.cells_in(self.dt_s) >= 1.0
        {
            pool.prefetch(waypoint);
            self.atmosphere.prefetch_tiles(pool, walker.to);
        }
    }

    #[inline]
    pub fn take(
        &self,
        walker: &mut Walker,
        place: Place,
        (id, thing): (&SimId, &Entity),
        out: &mut Outcomes,
    ) {
        walker.follow(place);
        if walker.is_moving() {
            self.follow_route(walker, &mut out.doors);
            if walker.cell() != place.0 {
                out.moves.push((*id, *thing, walker.cell()));
            }
        }
        if walker.is_moving() {
            return;
        }
        // A door is not shut on one who stands in it, but neither is it opened again.
        if walker.doors.to && self.atmosphere.tile(walker.to) == Tile::OpenDoor {
            out.doors.push(walker.to);
        }
        if walker.search.is_none() {
            out.halts.extend(self.stand(walker, *id).map(|halt| (*id, *thing, halt)));
        }
    }

    fn follow_route(&self, walker: &mut Walker, doors: &mut Vec<Pos>) {
        let moved_at = walker.moved_at.replace(self.step);
        if moved_at != Some(self.last_tick_step) || self.may_have_changed(walker) {
            self.check_route(walker);
        }
        // A route starts at a tick, so that the position that is drawn never jumps.
        if moved_at.is_some() {
            walker.progress += walker.cells_in(self.dt_s);
        }
        while walker.from == walker.to || walker.progress >= walker.move_length() {
            if walker.from != walker.to {
                walker.progress -= walker.move_length();
                // A fast walker opens the doors that it passes within one tick, too.
                if walker.cells_in(self.dt_s) > 0.5 {
                    walker.list_doors(walker.to, doors);
                }
            }
            if !self.begin_move(walker) {
                return walker.start_over(walker.to);
            }
        }
        walker.list_doors(walker.cell(), doors);
    }

    /// Makes the next move of the route the present one, unless the route has ended.
    fn begin_move(&self, walker: &mut Walker) -> bool {
        let Some(&waypoint) = walker.route.last() else { return false };
        (walker.from, walker.to) = (walker.to, towards(walker.to, waypoint));
        walker.route.pop_if(|waypoint| *waypoint == walker.to);
        let is_door = |at| self.atmosphere.has_door(at);
        let (from, to) = (walker.from, walker.to);
        let sides = [Pos { x: to.x, ..from }, Pos { y: to.y, ..from }];
        let between = from.x != to.x && from.y != to.y && sides.into_iter().all(is_door);
        let bother = |at| (self.plan.cost(spot(at)), self.atmosphere.tile(at) != Tile::OpenDoor);
        let by_y = between && bother(sides[1]) < bother(sides[0]);
        walker.doors = Doors { from: walker.doors.to, to: is_door(to), between, by_y };
        if walker.route_cost > 0 {
            let cost = self.plan.cost(spot(walker.to));
            walker.route_cost = walker.route_cost.saturating_sub(cost.into());
        }
        true
    }

    #[inline]
    fn may_have_changed(&self, walker: &Walker) -> bool {
        let Some((low, high)) = self.changed else { return false };
        let around = |(low, high): (Pos, Pos), &at: &Pos| (low.corners(at).0, high.corners(at).1);
        let (first, last) = walker.route.iter().fold(walker.from.corners(walker.to), around);
        let (first, last) = (first.corners(low).1, last.corners(high).0);
        first.corners(last) == (first, last)
    }

    /// Cuts the route short if it is blocked, or dearer than it was.
    fn check_route(&self, walker: &mut Walker) {
        let can_move = |from, to| self.plan.can_move(spot(from), spot(to));
        if walker.from != walker.to && !can_move(walker.from, walker.to) {
            return walker.start_over(walker.cell());
        }
        let (mut at, mut cost) = (walker.to, 0);
        for &waypoint in walker.route.iter().rev() {
            while at != waypoint {
                let next = towards(at, waypoint);
                if !can_move(at, next) {
                    return walker.drop_route();
                }
                (at, cost) = (next, cost + u64::from(self.plan.cost(spot(next))));
            }
        }
        if cost > std::mem::replace(&mut walker.route_cost, cost) {
            // It makes one move in any case, or costs that keep rising would hold it still.
            if walker.from == walker.to {
                self.begin_move(walker);
            }
            walker.drop_route();
        }
    }

    /// The turn of a walker that has no route, and waits for none.
    fn stand(&self, walker: &mut Walker, id: SimId) -> Option<Halt> {
        let random = |purpose| self.random.keyed(purpose, id, self.step);
        if walker.goal == Some(walker.from) {
            walker.rest_left_s = walker.rest_s * (0.5 + random("station.rest").unit());
            return walker.goal.take().map(Halt::Arrived);
        } else if walker.goal.is_none() && walker.wanders {
            walker.rest_left_s = (walker.rest_left_s - self.dt_s).max(0.0);
            if walker.rest_left_s == 0.0 {
                let mut random = random("station.wander");
                let start = ways_out(self.plan, walker.from).next()?;
                let picks = (0..PICKS).map_while(|_| self.plan.pick_connected(start, &mut random));
                walker.goal = picks.map(Pos::from).find(|&at| {
                    self.atmosphere.tile(at) == Tile::Floor && self.plan.cost(spot(at)) == 0
                });
            }
        }
        walker.goal.map(|_| Halt::NeedsRoute)
    }
}

/// The neighbour that is one move nearer to `target`.
#[inline]
fn towards(at: Pos, target: Pos) -> Pos {
    let nearer = |from: i32, to: i32| from + to.cmp(&from) as i32;
    Pos::new(nearer(at.x, target.x), nearer(at.y, target.y), nearer(at.z, target.z))
}
