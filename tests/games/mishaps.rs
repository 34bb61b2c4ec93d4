//! The injected failures, and a record of those that have struck, kept apart from the runtime's.

use std::sync::{Arc, Mutex, MutexGuard};

use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_simloop::prelude::*;
use serde::{Deserialize, Serialize};

use crate::systems::Kind;

/// A moment in the life of a component.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    Add,
    Insert,
    Despawn,
    Discard,
    Remove,
}

/// The kind of code that fails.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    System(Kind),
    Condition,
    Hook(Moment),
    Observer(Moment),
    EventObserver,
    QueuedCommand,
    Command,
    Job,
    JobResult,
    Turn,
    Grant,
    Effect,
    /// An observer of one of the station's own components.
    ThingObserver,
}

impl Site {
    pub fn all() -> impl Iterator<Item = Self> {
        use {Moment::*, Site::*};
        let moments = [Add, Insert, Despawn, Discard, Remove];
        (Kind::ALL.map(System).into_iter().chain(moments.map(Hook)).chain(moments.map(Observer)))
            .chain([Condition, EventObserver, QueuedCommand, Command, Job, JobResult])
            .chain([Turn, Grant, Effect, ThingObserver])
    }

    pub fn is_station(self) -> bool {
        matches!(self, Self::Turn | Self::Grant | Self::Effect | Self::ThingObserver)
    }
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Mishap {
    pub number: usize,
    pub site: Site,
    /// It strikes at its first chance from this frame index on.
    pub from: u64,
    /// Otherwise it is an error, where the site can have one.
    pub panics: bool,
    /// Whether it strikes again when the runtime tries to finish the despawn that it cut short.
    pub lasts: bool,
}

impl Mishap {
    pub fn message(self) -> String {
        format!("<mishap {}>", self.number)
    }

    pub fn fail(self) -> Result {
        assert!(!self.panics, "{}", self.message());
        Err(self.message().into())
    }

    pub fn panic(self) -> ! {
        panic!("{}", self.message())
    }
}

/// The mishaps that are still to come. They are saved, so that they strike alike after a load.
#[derive(Resource, Serialize, Deserialize, Clone, Default)]
pub struct Mishaps {
    waiting: Vec<Mishap>,
    /// A step has one at most, since two failures in one run of a system count as one.
    last_frame: u64,
}

impl Mishaps {
    pub fn new(waiting: Vec<Mishap>) -> Self {
        Self { waiting, last_frame: 0 }
    }

    pub fn take(&mut self, site: Site, clock: &SimClock) -> Option<Mishap> {
        let now = clock.frame_index();
        let is_due = |mishap: &Mishap| mishap.site == site && mishap.from <= now;
        let index = self.waiting.iter().position(is_due).filter(|_| self.last_frame != now)?;
        self.last_frame = now;
        Some(self.waiting.remove(index))
    }

    /// For code that may only read. Such a mishap has its own step and no other.
    pub fn at(&self, site: Site, clock: &SimClock) -> Option<Mishap> {
        let is_now = |mishap: &&Mishap| mishap.site == site && mishap.from == clock.frame_index();
        self.waiting.iter().find(is_now).copied()
    }
}

#[derive(Debug)]
pub struct Strike {
    pub mishap: Mishap,
    /// The name that its fault must have. There is none if the runtime's own code led to it.
    pub who: Option<String>,
}

#[derive(Default)]
pub struct Notes {
    pub strikes: Vec<Strike>,
    /// The system, command, job or thing whose deed is under way.
    actor: Option<String>,
    /// A panic in a clone makes the next clone halt the world, so mishaps are errors meanwhile.
    pub is_cloning: bool,
    /// The entities whose despawn has begun.
    pub dying: Vec<Entity>,
    /// The mishap that keeps one of them from going.
    pub lasting: Option<(Mishap, Entity)>,
    /// Where the next load fails, and how many chances it lets pass first.
    pub in_load: Option<(Site, u64)>,
}

#[derive(Resource, Clone, Default)]
pub struct Witness(Arc<Mutex<Notes>>);

impl Witness {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap()
    }

    pub fn saw(&self, mishap: Mishap, who: &str) -> Mishap {
        self.notes().strikes.push(Strike { mishap, who: Some(who.to_owned()) });
        mishap
    }

    pub fn is_anyone_acting(&self) -> bool {
        self.notes().actor.is_some()
    }
}

/// Runs `work` and the commands that it queues. What fails in them is to be blamed on `who`.
pub fn acting_as(world: &mut World, who: &str, work: &mut dyn FnMut(&mut World)) {
    struct Acting(Witness, Option<String>);
    impl Drop for Acting {
        fn drop(&mut self) {
            self.0.notes().actor = self.1.take();
        }
    }
    let witness = world.resource::<Witness>().clone();
    let outer = witness.notes().actor.replace(who.to_owned());
    let _acting = Acting(witness, outer);
    work(world);
    world.flush();
}

/// Takes the mishap that is due at `site`, and notes that it strikes whoever is acting.
pub fn due(world: &mut DeferredWorld, site: Site) -> Option<Mishap> {
    let clock = *world.resource::<SimClock>();
    let mut mishap = world.resource_mut::<Mishaps>().take(site, &clock)?;
    let mut notes = world.resource::<Witness>().notes();
    mishap.panics &= !notes.is_cloning;
    let who = notes.actor.clone();
    notes.strikes.push(Strike { mishap, who });
    Some(mishap)
}

/// For code that cannot return an error. It queues a command that does.
pub fn fail_or_queue(world: &mut DeferredWorld, outcome: Result) {
    if outcome.is_err() {
        world.commands().queue(move |_: &mut World| outcome);
    }
}

/// Fails if a mishap is due at `site`.
pub fn risk(world: &mut World, site: Site) {
    let world = &mut DeferredWorld::from(world);
    let outcome = due(world, site).map_or(Ok(()), Mishap::fail);
    fail_or_queue(world, outcome);
}
