//! A walker's search for a route, as a deadline job.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::NoWay;
use super::decks::{spot, ways_out};
use super::walker::Walker;
use super::walkways::Walkways;
use crate::path::{FloorPlan, Route};
use crate::station::life::Crew;
use crate::station::pos::Pos;
use crate::{Job, JobRequest, JobResult, Jobs, SimClock, SimId, StepMessages};

#[derive(Serialize, Deserialize)]
pub(super) struct Search {
    start: Pos,
    goal: Pos,
}

impl Job for Search {
    const NAME: &'static str = "station.path";
    type Snapshot = FloorPlan;
    type Output = Option<Route>;

    fn run(&self, plan: &FloorPlan) -> Option<Route> {
        let routes =
            ways_out(plan, self.start).filter_map(|at| plan.find_route(at, spot(self.goal)));
        let total = |route: &Route| route.length() + route.cost() as f64;
        routes.min_by(|a, b| total(a).total_cmp(&total(b)))
    }

    fn apply(&self, result: JobResult<Option<Route>>, world: &mut World) {
        let Some(thing) = result.owner else { return };
        let walker = world.get_mut::<Walker>(thing);
        let Some(mut walker) = walker.filter(|walker| walker.search == Some(result.id)) else {
            return;
        };
        walker.search = None;
        if let Ok(Some(route)) = result.output {
            walker.route = route.waypoints().iter().rev().map(|&at| at.into()).collect();
            walker.route.pop_if(|first| *first == self.start);
            walker.route_cost = route.cost();
        } else if walker.goal == Some(self.goal) {
            give_up(world, thing);
        }
    }
}

/// Starts the search of a walker that stands, and has a goal elsewhere. An eighth of the queue is
/// left to other kinds of job: a walker that finds no room asks again in the next tick.
pub(super) fn request(world: &mut World, thing: Entity) {
    let Some((walker, &id)) = world.get::<Walker>(thing).zip(world.get::<SimId>(thing)) else {
        return;
    };
    let is_ready = !walker.is_moving() && walker.search.is_none();
    let Some(goal) = walker.goal.filter(|&goal| is_ready && goal != walker.from) else { return };
    let (search, jobs) = (Search { start: walker.from, goal }, world.resource::<Jobs>());
    if is_dead(world, thing) {
        give_up(world, thing);
        world.get_mut::<Walker>(thing).into_iter().for_each(|mut walker| walker.halt());
    } else if jobs.pending() < jobs.capacity() - jobs.capacity() / 8 {
        let plan = Walkways::snapshot(world);
        // A second leaves the job time to end before the speed has to ease down for it.
        let steps = world.resource::<SimClock>().steps_per_second();
        let job = JobRequest::new(search, plan).owned_by(id).due_in(steps);
        let search = world.resource_mut::<Jobs>().request(job).ok();
        world.get_mut::<Walker>(thing).into_iter().for_each(|mut walker| walker.search = search);
    }
}

pub(super) fn is_dead(world: &World, thing: Entity) -> bool {
    world.get::<Crew>(thing).is_some_and(|crew| !crew.is_alive())
}

fn give_up(world: &mut World, thing: Entity) {
    let Some(mut walker) = world.get_mut::<Walker>(thing) else { return };
    walker.rest_left_s = walker.rest_s;
    if let Some((goal, &id)) = walker.goal.take().zip(world.get::<SimId>(thing)) {
        world.resource_mut::<StepMessages<_>>().write(NoWay { id, goal });
    }
}
