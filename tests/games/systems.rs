//! Each kind of system that a game may have, and the schedules and conditions that it may get.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bevy_app::{App, FixedPostUpdate, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleConfigs, ScheduleLabel};
use bevy_ecs::system::{ScheduleSystem, SystemParam};
use bevy_simloop::prelude::*;
use bevy_simloop::{SimRng, every};
use bevy_state::prelude::*;
use serde::{Deserialize, Serialize};

use crate::deeds::act;
use crate::dice::Dice;
use crate::farm::*;
use crate::mishaps::{Mishap, Mishaps, Site, Witness, acting_as, risk};

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Queues,
    Exclusive,
    Piped,
    OneShot,
    Surveys,
    Listens,
    Messages,
    PoolPass,
    ParIter,
}

impl Kind {
    pub const ALL: [Self; 9] = {
        use Kind::*;
        [Queues, Exclusive, Piped, OneShot, Surveys, Listens, Messages, PoolPass, ParIter]
    };

    /// The end of the name that its faults have.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queues => "::queues",
            Self::Exclusive => "::exclusive",
            Self::Piped => "::piped)",
            Self::OneShot => "::calls_one_shot",
            Self::Surveys => "::surveys",
            Self::Listens => "::listens",
            Self::Messages => "::rings",
            Self::PoolPass => "::pool_pass",
            Self::ParIter => "::par_iter",
        }
    }

    fn system(self) -> ScheduleConfigs<ScheduleSystem> {
        match self {
            Self::Queues => queues.into_configs(),
            Self::Exclusive => exclusive.into_configs(),
            Self::Piped => previous_season.pipe::<_, _, (), _>(piped).into_configs(),
            Self::OneShot => calls_one_shot.into_configs(),
            Self::Surveys => surveys.into_configs(),
            Self::Listens => listens.into_configs(),
            Self::Messages => (rings, hears).chain().into_configs(),
            Self::PoolPass => pool_pass.into_configs(),
            Self::ParIter => par_iter.into_configs(),
        }
    }
}

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Nested;

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Position(usize);

#[derive(Clone, Copy, Debug)]
enum Condition {
    Always,
    EveryOther,
    InState,
    Fallible,
}

#[derive(Debug)]
pub struct Placed {
    kind: Kind,
    schedule: InternedScheduleLabel,
    condition: Condition,
    /// Whether it is ordered after the system before it, if that is in the same schedule.
    follows: bool,
}

impl Placed {
    pub fn new(kind: Kind, dice: &mut SimRng) -> Self {
        let (game, nested) = (GameSimulation.intern(), Nested.intern());
        let fixed = dice.pick(&[FixedUpdate.intern(), FixedPostUpdate.intern()]);
        let change = dice.pick(&[OnEnter(Growing).intern(), OnExit(Season::Summer).intern()]);
        let schedule = dice.pick(&[game, game, game, nested, nested, fixed, Tick.intern(), change]);
        use Condition::*;
        Self {
            kind,
            // A `StepReader` is saved only in a schedule that is guarded from the start.
            schedule: if kind == Kind::Listens && schedule == nested { game } else { schedule },
            condition: dice.pick(&[Always, Always, EveryOther, InState, Fallible]),
            follows: dice.one_in(2),
        }
    }
}

pub fn add(app: &mut App, systems: &[Placed], guards_nested: bool) {
    for (position, placed) in systems.iter().enumerate() {
        let mut system = placed.kind.system().in_set(Position(position));
        if placed.follows && position > 0 {
            system = system.after(Position(position - 1));
        }
        let system = match placed.condition {
            Condition::Always => system,
            Condition::EveryOther => system.run_if(every(2, 1)),
            Condition::InState => system.run_if(in_state(Season::Summer)),
            Condition::Fallible => system.run_if(is_fair),
        };
        app.add_systems(placed.schedule, system);
    }
    app.add_message::<Bell>().insert_non_send(Almanac(3));
    app.add_systems(GameSimulation, |world: &mut World| _ = world.try_run_schedule(Nested));
    if guards_nested {
        app.guard_schedule(Nested);
    }
}

/// What a system needs in order to fail when it is its turn.
#[derive(SystemParam)]
struct Luck<'w> {
    mishaps: ResMut<'w, Mishaps>,
    clock: Res<'w, SimClock>,
    witness: Res<'w, Witness>,
}

impl Luck<'_> {
    fn due(&mut self, kind: Kind) -> Option<Mishap> {
        Some(self.witness.saw(self.mishaps.take(Site::System(kind), &self.clock)?, kind.name()))
    }

    fn risk(&mut self, kind: Kind) -> Result {
        self.due(kind).map_or(Ok(()), Mishap::fail)
    }
}

fn is_fair(mishaps: Res<Mishaps>, clock: Res<SimClock>, witness: Res<Witness>) -> bool {
    let mishap = mishaps.at(Site::Condition, &clock);
    mishap.is_none_or(|mishap| witness.saw(mishap, "::is_fair").panic())
}

fn queue_deeds(commands: &mut Commands, kind: Kind) {
    commands.queue(move |world: &mut World| act(world, kind.name()));
    commands.queue(move |world: &mut World| {
        acting_as(world, kind.name(), &mut |world| risk(world, Site::QueuedCommand));
    });
    commands.queue(move |world: &mut World| act(world, kind.name()));
}

fn queues(mut commands: Commands, mut luck: Luck) -> Result {
    queue_deeds(&mut commands, Kind::Queues);
    luck.risk(Kind::Queues)
}

fn exclusive(world: &mut World) {
    let who = Kind::Exclusive.name();
    act(world, who);
    acting_as(world, who, &mut |world| risk(world, Site::System(Kind::Exclusive)));
    act(world, who);
}

fn previous_season(season: Option<Res<bevy_state::state::PreviousState<Season>>>) -> u64 {
    season.map_or(9, |season| *season.get() as u64)
}

fn piped(In(number): In<u64>, mut tally: ResMut<Tally>, mut luck: Luck) -> Result {
    tally.add(number);
    luck.risk(Kind::Piped)
}

/// A one-shot system that panics is lost and halts the world for good, so only its commands fail.
fn calls_one_shot(mut commands: Commands, mut luck: Luck) -> Result {
    commands.run_system_cached(|mut commands: Commands| queue_deeds(&mut commands, Kind::OneShot));
    luck.risk(Kind::OneShot)
}

/// Reads what a load has to rebuild: the two ends of relationships, and references.
fn surveys(
    all: ById<(Option<&Children>, Option<&Herd>, Option<&Shades>, Option<&Ripe>)>,
    ids: Query<&SimId>,
    (mut tally, mut luck): (ResMut<Tally>, Luck),
) -> Result {
    for (id, (children, herd, shades, ripe)) in all.iter() {
        tally.add(id.get() + ripe.map_or(0, |ripe| ripe.0));
        let others = (children.into_iter().flat_map(|children| children.iter()))
            .chain(herd.into_iter().flat_map(|herd| herd.iter()))
            .chain(shades.map(|shades| shades.0));
        others.for_each(|other| tally.add(ids.get(other).map_or(0, |id| id.get())));
    }
    luck.risk(Kind::Surveys)
}

fn listens(mut news: StepReader<u64>, mut tally: ResMut<Tally>, mut luck: Luck) -> Result {
    luck.risk(Kind::Listens)?;
    news.read().for_each(|&number| tally.add(number));
    Ok(())
}

#[derive(Message)]
struct Bell(u64);

struct Almanac(u64);

fn rings(mut bells: MessageWriter<Bell>, almanac: NonSend<Almanac>, mut luck: Luck) -> Result {
    bells.write(Bell(almanac.0 + luck.clock.step()));
    luck.risk(Kind::Messages)
}

/// Bevy's messages work only within a step, so this never fails and leaves none for later.
fn hears(mut bells: MessageReader<Bell>, mut tally: ResMut<Tally>) {
    bells.read().for_each(|bell| tally.add(bell.0));
}

fn pool_pass(mut crops: ById<&mut Crop>, pool: Res<Pool>, random: Res<Random>, mut luck: Luck) {
    let mut crops: Vec<_> = crops.iter_mut().collect();
    let mishap = if crops.is_empty() { None } else { luck.due(Kind::PoolPass) };
    let step = luck.clock.step();
    pool.for_each(crops.chunks_mut(2).enumerate(), |(index, batch)| {
        for (id, crop) in batch {
            crop.0 += random.keyed("growth", *id, step).below(3);
            mishap.filter(|_| index % 3 == 0).inspect(|mishap| mishap.panic());
        }
    });
}

/// Bevy cuts its batches by table, so the pass that may panic is one that only reads.
fn par_iter(
    mut crops: Query<(Entity, &mut Crop)>,
    commands: ParallelCommands,
    (mut tally, mut luck): (ResMut<Tally>, Luck),
) {
    crops.par_iter_mut().for_each(|(entity, mut crop)| {
        crop.0 += 1;
        if crop.0 % 8 == 0 {
            commands.command_scope(|mut commands| _ = commands.entity(entity).try_insert(Ripe(8)));
        }
    });
    let mishap = if crops.is_empty() { None } else { luck.due(Kind::ParIter) };
    let sum = AtomicU64::new(0);
    crops.par_iter().for_each(|(_, crop)| {
        mishap.inspect(|mishap| mishap.panic());
        sum.fetch_add(crop.0, Relaxed);
    });
    tally.add(sum.into_inner());
}
