//! What one agent does on its turn. It reads a frozen city and writes only its own components;
//! what it wants of the rest of the world goes into [`Effects`].

use super::agent::{Agent, Countdown, Errand};
use super::request::PathRequest;
use super::state::City;
use crate::path::{Cell, Heading};
use crate::{BUCKETS, Random, SimClock, SimId};

/// The effects of the turns that one thread has taken in a step.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) requests: Vec<(SimId, PathRequest)>,
    pub(super) trips: u64,
    pub(super) failed: u64,
    pub(super) blocked: u64,
}

/// The read-only state that all turns of a step share.
#[derive(Clone, Copy)]
pub(super) struct TurnContext<'a> {
    pub(super) city: &'a City,
    pub(super) clock: &'a SimClock,
    pub(super) random: &'a Random,
}

/// A turn that takes more than the next move along a leg.
pub(super) struct Turn<'a> {
    pub(super) context: TurnContext<'a>,
    pub(super) id: SimId,
    pub(super) agent: &'a mut Agent,
    pub(super) errand: &'a mut Errand,
    pub(super) effects: &'a mut Effects,
}

impl Turn<'_> {
    /// Takes the turn, and returns how long the agent waits for its next.
    pub(super) fn take(self) -> Countdown {
        let (city, agent) = (self.context.city, &mut *self.agent);
        let (path, next) = match self.errand {
            Errand::Idle => return self.decide(),
            Errand::Waiting { .. } => {
                agent.towards = agent.at;
                return Countdown::LONGEST;
            }
            Errand::Walking { path, next } => (&*path, next),
        };
        let ahead = path.waypoints().get(*next as usize..).unwrap_or_default();
        // A game may have put the agent somewhere else, off its path.
        let on_course = ahead.first() == Some(&agent.towards);
        let checked = std::mem::replace(&mut agent.checked, city.closures.count());
        let is_open = || city.closures.leave_open(&city.map, checked, agent.at, ahead);
        if !on_course || checked != agent.checked && !is_open() {
            let goal = path.goal();
            self.effects.blocked += 1;
            return self.ask_again(goal);
        }
        if agent.at == agent.towards {
            let Some(&waypoint) = ahead.get(1) else {
                self.effects.trips += 1;
                *self.errand = Errand::Idle;
                return self.decide();
            };
            (agent.towards, *next) = (waypoint, *next + 1);
        }
        agent.advance()
    }

    /// Picks a goal if it is the turn of the agent's bucket, and otherwise waits for that turn.
    /// Buckets spread the requests of idle agents over several steps.
    fn decide(mut self) -> Countdown {
        let TurnContext { city, clock, random } = self.context;
        if clock.is_turn_of(self.id) && self.stand_on_a_street() {
            let mut random = random.keyed("city.goal", self.id, clock.step());
            if let Some(goal) = city.map.pick_open(&mut random) {
                return self.ask(goal);
            }
        }
        self.agent.towards = self.agent.at;
        let since_turn = clock.step().wrapping_sub(self.id.get()) % BUCKETS;
        Countdown::after((BUCKETS - since_turn) as u32)
    }

    fn ask_again(mut self, goal: Cell) -> Countdown {
        if self.stand_on_a_street() {
            return self.ask(goal);
        }
        self.effects.failed += 1;
        *self.errand = Errand::Idle;
        self.decide()
    }

    fn ask(self, goal: Cell) -> Countdown {
        self.agent.towards = self.agent.at;
        *self.errand = Errand::Waiting { goal };
        self.effects.requests.push((self.id, PathRequest { start: self.agent.at, goal }));
        Countdown::LONGEST
    }

    /// Steps aside if the agent's own cell is closed. Returns false if it is shut in.
    fn stand_on_a_street(&mut self) -> bool {
        let at = self.agent.at;
        let mut near = std::iter::once(at).chain(Heading::ALL.map(|heading| heading.ahead(at, 1)));
        let street = near.find(|&cell| self.context.city.map.is_open(cell));
        self.agent.at = street.unwrap_or(at);
        street.is_some()
    }
}
