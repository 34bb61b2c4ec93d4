//! A game's own command and its own job.

use std::collections::BTreeMap;
use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{JobId, SimRng};
use bevy_time::Time;
use serde::{Deserialize, Serialize};

use crate::deeds::act;
use crate::dice::Dice;
use crate::farm::Tally;
use crate::mishaps::{Mishap, Mishaps, Site, Witness, acting_as, risk};

pub fn plugin(app: &mut App) {
    app.add_command::<Chore>().add_job::<Survey>().save_resource::<Cancellable>("cancellable");
}

#[derive(Serialize, Deserialize)]
pub struct Chore {
    hours_by_cell: BTreeMap<(i32, i32), u64>,
}

impl Chore {
    pub fn new(hours: u64) -> Self {
        Self { hours_by_cell: [((1, -2), hours)].into() }
    }
}

impl SimCommand for Chore {
    const NAME: &'static str = "chore";

    fn apply(self, world: &mut World) -> CommandResult {
        let now = world.resource::<Time>().elapsed().as_nanos() as u64;
        world.resource_mut::<Tally>().add(now + self.hours_by_cell[&(1, -2)]);
        act(world, Self::NAME);
        acting_as(world, Self::NAME, &mut |world| risk(world, Site::Command));
        Ok(Reply::default())
    }
}

pub fn delay(world: &mut World, dice: &mut SimRng) {
    let (clock, tick) = (*world.resource::<SimClock>(), world.resource::<TickCounter>().count());
    let (mut agenda, chore) = (world.resource_mut::<Agenda>(), Chore::new(dice.below(9)));
    match dice.one_in(3) {
        true => agenda.at_tick(tick + 1, chore),
        false => agenda.delay(&clock, dice.below(4), chore),
    }
}

#[derive(Serialize, Deserialize)]
struct Survey {
    mishap: Option<Mishap>,
}

impl Job for Survey {
    const NAME: &'static str = "survey";
    type Snapshot = u64;
    type Output = u64;

    fn run(&self, tally: &u64) -> u64 {
        self.mishap.map_or(tally / 3, |mishap| mishap.panic())
    }

    fn apply(&self, result: JobResult<u64>, world: &mut World) {
        if let Some(mishap) = self.mishap {
            world.resource::<Witness>().saw(mishap, Self::NAME);
        }
        assert_eq!(result.output.is_err(), self.mishap.is_some());
        world.resource_mut::<Tally>().add(result.output.unwrap_or(0));
        act(world, Self::NAME);
        acting_as(world, Self::NAME, &mut |world| risk(world, Site::JobResult));
    }
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Cancellable(Option<JobId>);

pub fn request(world: &mut World, dice: &mut SimRng, owner: Entity) {
    let clock = *world.resource::<SimClock>();
    let mishap = world.resource_mut::<Mishaps>().take(Site::Job, &clock);
    let request = JobRequest::new(Survey { mishap }, Arc::new(world.resource::<Tally>().0))
        .due_in(1 + dice.below(6) as u32);
    // The witness learns of a job's panic from its result, so such a job must get one.
    if mishap.is_some() {
        world.resource_mut::<Jobs>().request(request).unwrap();
        return;
    }
    let request = request.owned_by(*world.get::<SimId>(owner).unwrap());
    let job = world.resource_mut::<Jobs>().request(request).unwrap();
    if let Some(earlier) = world.resource_mut::<Cancellable>().0.replace(job)
        && dice.one_in(3)
    {
        let was_pending = world.resource_mut::<Jobs>().cancel(earlier);
        world.resource_mut::<Tally>().add(was_pending.into());
    }
}
