//! The state of one walker: its goal, its route, and how far along that it is.

use std::f64::consts::SQRT_2;

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::input::amount;
use crate::station::pos::Pos;
use crate::station::things::{Place, clamp_amount};
use crate::{JobId, SimClock};

/// The length of a cell's side.
const CELL_M: f64 = 2.0;

/// Makes a thing walk, through doors and hatches. Its [`Place`] follows, and
/// is always the cell that it is nearest to.
///
/// A walk ends with the message [`Arrived`](super::Arrived) or [`NoWay`](super::NoWay), unless it is
/// stopped, is given another goal, or dies. Its progress doesn't trigger `Changed`.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*, scenario::Scenario, station::*};
/// let mut sim = Harness::new();
/// sim.add_plugins(StationPlugin);
/// Scenario::parse("rooms.toml", "station.layout = '''#######\n#..D..#\n#######'''")?
///     .set_up(sim.world_mut())?;
/// let pilot = sim.world_mut().spawn_thing([1, 1], (Crew::default(), Walker::to([5, 1])))?;
/// sim.run_ticks(20)?;
/// assert_eq!(sim.world().get::<Place>(pilot), Some(&Place(Pos::new(5, 1, 0))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[reflect(Component)]
pub struct Walker {
    #[serde(deserialize_with = "amount")]
    speed_m_per_s: f64,
    pub(super) goal: Option<Pos>,
    pub(super) wanders: bool,
    #[serde(deserialize_with = "amount")]
    pub(super) rest_s: f64,
    /// How long it still rests before it wanders on.
    pub(super) rest_left_s: f64,
    /// The move that it is making. While it stands, both ends are its cell.
    pub(super) from: Pos,
    pub(super) to: Pos,
    /// How far it is from the middle of `from`, in cells.
    #[serde(deserialize_with = "amount")]
    pub(super) progress: f64,
    /// The cells after `to` where the route turns or ends, the last first.
    pub(super) route: Vec<Pos>,
    /// The sum of the costs of the cells after `to`, which tells when the route has become dearer.
    pub(super) route_cost: u64,
    pub(super) search: Option<JobId>,
    /// The step of the last tick that moved it along this route.
    pub(super) moved_at: Option<u64>,
    pub(super) doors: Doors,
}

/// Where the present move has doors. They are looked up once, as it begins.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Doors {
    pub from: bool,
    pub to: bool,
    /// Whether it is a diagonal that passes between two doors, and so needs one of them open.
    pub between: bool,
    /// Whether that is the one that lies along y from its start, and not the one along x.
    #[serde(default)]
    pub by_y: bool,
}

impl Default for Walker {
    /// A walker with no goal, whose speed is 1.4 m/s.
    fn default() -> Self {
        Self {
            speed_m_per_s: 1.4,
            goal: None,
            wanders: false,
            rest_s: 0.0,
            rest_left_s: 0.0,
            from: Pos::default(),
            to: Pos::default(),
            progress: 0.0,
            route: Vec::new(),
            route_cost: 0,
            search: None,
            moved_at: None,
            doors: Doors::default(),
        }
    }
}

impl Walker {
    /// A walker that is on its way to `goal`.
    pub fn to(goal: impl Into<Pos>) -> Self {
        Self { goal: Some(goal.into()), ..Self::default() }
    }

    /// Sends it to `goal`. It first ends the move that it is making.
    ///
    /// A goal next to the last one keeps the route, so it can follow something that moves. It plans
    /// again once the goal is more than half as far from the route's end as it is itself.
    pub fn go_to(&mut self, goal: impl Into<Pos>) {
        let goal = goal.into();
        let is_near = self.goal.replace(goal).is_some_and(|old| moves_between(old, goal) <= 1);
        let has_strayed =
            |&end: &Pos| moves_between(end, goal) > (moves_between(end, self.to) / 2).max(1);
        if !is_near || self.route.first().is_some_and(has_strayed) {
            self.drop_route();
        }
    }

    /// Takes its goal away. It ends the move that it is making, and sends no message.
    pub fn stop(&mut self) {
        self.goal = None;
        self.drop_route();
    }

    /// Where it is going.
    pub fn goal(&self) -> Option<Pos> {
        self.goal
    }

    /// Whether it is on its way: it has a goal, or is ending a move.
    pub fn is_walking(&self) -> bool {
        self.goal.is_some() || self.is_moving()
    }

    /// Its speed.
    pub fn speed_m_per_s(&self) -> f64 {
        self.speed_m_per_s
    }

    /// Sets its speed. One that is negative or NaN counts as 0.
    pub fn set_speed_m_per_s(&mut self, speed_m_per_s: f64) {
        self.speed_m_per_s = clamp_amount(speed_m_per_s);
    }

    /// Sets whether it picks goals of its own when it has none: seeded floor cells that it can
    /// reach and that have no cost.
    pub fn set_wander(&mut self, wanders: bool) {
        self.wanders = wanders;
    }

    /// Sets the mean time for which it rests before it wanders on: 0 unless changed.
    pub fn set_rest_s(&mut self, rest_s: f64) {
        self.rest_s = clamp_amount(rest_s);
    }

    /// Where to draw it, as `[x, y, deck]` in cells. The middle of a cell has whole numbers.
    ///
    /// It advances with every step, though the walker itself only moves in a tick. `place` is the
    /// thing's own, which wins if something else has moved it since.
    pub fn position(&self, place: &Place, clock: &SimClock) -> [f64; 3] {
        if self.cell() != place.0 {
            return middle(place.0);
        }
        let steps = self.moved_at.map_or(0, |step| clock.step().saturating_sub(step));
        let seconds = (steps as f64 / f64::from(clock.steps_per_second())).min(clock.tick_s());
        let (mut from, mut left) = (self.from, self.progress + self.cells_in(seconds));
        for &to in std::iter::once(&self.to).chain(self.route.iter().rev()) {
            let length = distance(from, to);
            if left < length {
                let (from, to) = (middle(from), middle(to));
                return [0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * left / length);
            }
            (from, left) = (to, left - length);
        }
        middle(from)
    }

    #[inline]
    pub(super) fn cells_in(&self, seconds: f64) -> f64 {
        self.speed_m_per_s * seconds / CELL_M
    }

    /// The length of the move that it is making.
    #[inline]
    pub(super) fn move_length(&self) -> f64 {
        if self.from.x != self.to.x && self.from.y != self.to.y { SQRT_2 } else { 1.0 }
    }

    /// The cell that it is nearest to.
    #[inline]
    pub(super) fn cell(&self) -> Pos {
        if 2.0 * self.progress < self.move_length() { self.from } else { self.to }
    }

    #[inline]
    pub(super) fn is_moving(&self) -> bool {
        self.from != self.to || !self.route.is_empty()
    }

    /// Makes one that is new, or that something else has moved, go on from where it is.
    #[inline]
    pub(super) fn follow(&mut self, Place(at): Place) {
        if self.cell() != at {
            self.doors = Doors::default();
            self.start_over(at);
        }
    }

    /// Lists what must be open while it is in `cell`, on its present move.
    #[inline]
    pub(super) fn list_doors(&self, cell: Pos, list: &mut Vec<Pos>) {
        let &Self { from, to, doors, .. } = self;
        if from.z != to.z {
            list.extend([from, to]);
        } else if if cell == to { doors.to } else { doors.from } {
            list.push(cell);
        }
        if doors.between {
            list.push(if doors.by_y { Pos { y: to.y, ..from } } else { Pos { x: to.x, ..from } });
        }
    }

    /// Lets it end its move, after which it plans again if it has a goal.
    pub(super) fn drop_route(&mut self) {
        (self.route, self.route_cost, self.search) = (Vec::new(), 0, None);
    }

    /// Stands it in the middle of a cell, from where it plans again if it has a goal.
    pub(super) fn start_over(&mut self, at: Pos) {
        let is_door = if at == self.to { self.doors.to } else { self.doors.from };
        self.doors = Doors { from: is_door, to: is_door, ..Doors::default() };
        (self.from, self.to, self.progress, self.moved_at) = (at, at, 0.0, None);
        self.drop_route();
    }

    /// Ends its walking and wandering on the spot, and lets go of its door, as death does.
    pub(in crate::station) fn halt(&mut self) {
        (self.goal, self.wanders, self.doors) = (None, false, Doors::default());
        self.start_over(self.cell());
    }
}

/// The fewest moves that could lead from one cell to another.
fn moves_between(a: Pos, b: Pos) -> u32 {
    a.x.abs_diff(b.x).max(a.y.abs_diff(b.y)).max(a.z.abs_diff(b.z))
}

fn middle(cell: Pos) -> [f64; 3] {
    [cell.x, cell.y, cell.z].map(f64::from)
}

/// The length of a straight, diagonal or upright leg.
fn distance(from: Pos, to: Pos) -> f64 {
    let (from, to) = (middle(from), middle(to));
    (0..3).map(|axis| (to[axis] - from[axis]) * (to[axis] - from[axis])).sum::<f64>().sqrt()
}
