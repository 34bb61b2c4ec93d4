//! Path requests as deadline jobs, and the choice of solver.
//!
//! Requests wait in the city's own queue until the job queue has room, and leave it in order, so
//! none is dropped when many agents ask at once.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::agent::{Agent, Countdown, Errand};
use super::state::City;
use crate::path::{Cell, JumpPointSearch, Path, PathSolver, StreetMap};
use crate::runtime::sealed::Sealed;
use crate::{Job, JobAppExt, JobRequest, JobResult, Jobs};

#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub(super) struct PathRequest {
    pub(super) start: Cell,
    pub(super) goal: Cell,
}

#[derive(Serialize, Deserialize)]
struct Search {
    request: PathRequest,
    /// The city's count of closures when the job's snapshot of the map was taken. The path has not
    /// been checked against any later closure.
    closures: u32,
}

impl Job for Search {
    const NAME: &'static str = "city.path";
    type Snapshot = StreetMap;
    type Output = Option<Path>;

    fn run(&self, map: &StreetMap) -> Option<Path> {
        JumpPointSearch.find_path(map, self.request.start, self.request.goal)
    }

    fn apply(&self, result: JobResult<Option<Path>>, world: &mut World) {
        let Some(mut entity) = result.owner.map(|owner| world.entity_mut(owner)) else { return };
        let Ok((mut agent, mut errand, mut countdown)) =
            entity.get_components_mut::<(&mut Agent, &mut Errand, &mut Countdown)>()
        else {
            return;
        };
        // A game may have taken the agent off this errand meanwhile.
        if *errand != (Errand::Waiting { goal: self.request.goal }) {
            return;
        }
        *countdown = Countdown::after(1);
        if let Ok(Some(path)) = result.output {
            agent.checked = self.closures;
            *errand = Errand::Walking { path, next: 0 };
        } else {
            *errand = Errand::Idle;
            if let Some(mut city) = world.get_resource_mut::<City>() {
                city.failed += 1;
            }
        }
    }
}

/// Turns the oldest requests into jobs. An eighth of the queue is left to other kinds of job.
pub(super) fn submit(city: &mut City, jobs: &mut Jobs) {
    while jobs.pending() < jobs.capacity() - jobs.capacity() / 8
        && let Some(&(agent, request)) = city.line.front()
    {
        let search = Search { request, closures: city.closures.count() };
        let job = JobRequest::new(search, city.map.clone()).due_in(city.deadline_steps);
        match jobs.request(job.owned_by(agent)) {
            Ok(_) => city.line.pop_front(),
            Err(_) => break,
        };
    }
}

/// Keeps [`CityPlugin`](super::CityPlugin) from replacing a solver that was set before it.
#[derive(Resource)]
struct OwnSolver;

pub(super) fn add_default_solver(app: &mut App) {
    if !app.world().contains_resource::<OwnSolver>() {
        app.add_job::<Search>();
    }
}

/// Changes how a city finds its paths.
pub trait CityAppExt: Sealed {
    /// Has `solver` answer all later searches, in place of [`JumpPointSearch`].
    ///
    /// If it panics, or gives a path that isn't a walkable one from the start to the goal, that
    /// trip fails and a fault is listed under `city.path`.
    fn set_path_solver(&mut self, solver: impl PathSolver) -> &mut Self;
}

impl CityAppExt for App {
    fn set_path_solver(&mut self, solver: impl PathSolver) -> &mut Self {
        self.insert_resource(OwnSolver).add_job_with::<Search>(move |search, map| {
            let PathRequest { start, goal } = search.request;
            // A job's one way to report a fault is a panic, which its worker catches.
            solver.find_path(map, start, goal).inspect(|path| {
                let sound = (path.start(), path.goal()) == (start, goal) && path.is_walkable(map);
                assert!(sound, "the solver's path is no walkable way from {start} to {goal}");
            })
        })
    }
}
