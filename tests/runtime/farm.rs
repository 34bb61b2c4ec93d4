//! A small simulation that keeps the rules and uses each kind of saved state, and ways to watch an
//! app.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Snapshot};
use serde::{Deserialize, Serialize};

/// A frame that is just long enough for one step at 1×.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// An app with no loading steps, which runs everything on the stepping thread.
pub fn bare() -> Harness {
    let mut app = App::new();
    app.insert_resource(Pool::new(1)).insert_resource(SimClock::default().with_loading_steps(0));
    app.add_plugins(SimLoopPlugins);
    // Handing `First` and `Last` to other threads would take most of a frame's time.
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    Harness::with(app)
}

/// Counts runs, outside the simulation's state.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    pub fn of(app: &mut App, schedule: impl ScheduleLabel) -> Self {
        let counter = Self::default();
        app.add_systems(schedule, counter.system());
        counter
    }

    pub fn system(&self) -> impl Fn() + use<> {
        let counter = self.clone();
        move || counter.add()
    }

    pub fn add(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn is_alone(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What systems have noted, in order.
#[derive(Resource, Default)]
pub struct Notes(pub Vec<String>);

/// A system that notes `text`.
pub fn note(text: &'static str) -> impl Fn(ResMut<Notes>) {
    move |mut notes| notes.0.push(text.to_owned())
}

pub fn take_notes(app: &mut App) -> String {
    std::mem::take(&mut app.world_mut().resource_mut::<Notes>().0).join(" ")
}

#[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Crop {
    pub height_m: f64,
}

#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Barn {
    pub grain_kg: f64,
    pub coins: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Sow {
    pub count: u32,
}

impl SimCommand for Sow {
    const NAME: &'static str = "sow";

    fn apply(self, world: &mut World) -> CommandResult {
        if self.count > 100 {
            return Err(InputError::new("the field is too small").under("count"));
        }
        world.spawn_batch((0..self.count).map(|_| Crop { height_m: 0.0 }));
        Ok(Reply::default().with("sown", self.count))
    }
}

#[derive(Serialize, Deserialize)]
struct Harvested(f64);

#[derive(Serialize, Deserialize)]
struct Sell(f64);

impl Job for Sell {
    const NAME: &'static str = "farm.sell";
    type Snapshot = ();
    type Output = u64;

    fn run(&self, (): &()) -> u64 {
        (self.0 * 100.0) as u64
    }

    fn apply(&self, result: JobResult<u64>, world: &mut World) {
        world.resource_mut::<Barn>().coins += result.output.unwrap();
    }
}

fn grow(mut crops: ById<&mut Crop>, mut random: ResMut<Random>) {
    for (_, mut crop) in crops.iter_mut() {
        crop.height_m += random.stream("rain").unit() * 0.05;
    }
}

fn harvest(
    crops: ById<(Entity, &Crop)>,
    mut harvests: ResMut<StepMessages<Harvested>>,
    mut agenda: ResMut<Agenda>,
    clock: Res<SimClock>,
    mut commands: Commands,
) {
    for (_, (entity, crop)) in crops.iter().filter(|(_, (_, crop))| crop.height_m > 1.0) {
        commands.entity(entity).despawn();
        harvests.write(Harvested(crop.height_m));
        agenda.delay(&clock, 11, Sow { count: 1 });
    }
}

fn store(mut harvests: StepReader<Harvested>, mut barn: ResMut<Barn>, mut jobs: ResMut<Jobs>) {
    for harvest in harvests.read() {
        barn.grain_kg += harvest.0;
        jobs.request(JobRequest::new(Sell(barn.grain_kg), Arc::new(()))).unwrap();
    }
}

pub fn plugin(app: &mut App) {
    app.save_component::<Crop>("farm.crop")
        .save_resource::<Barn>("farm.barn")
        .add_step_message::<Harvested>("farm.harvests")
        .add_command::<Sow>()
        .add_job::<Sell>()
        .add_systems(GameSimulation, (grow, harvest).chain())
        .add_systems(Tick, store);
}

/// The farm's plugin, with nothing sown.
pub fn fallow() -> Harness {
    let mut sim = bare();
    sim.add_plugins(plugin);
    sim
}

/// A farm that has run for `steps` steps.
pub fn grown(steps: u64) -> Harness {
    let mut sim = fallow();
    sim.world_mut().apply_command(Sow { count: 12 }).unwrap();
    sim.run_steps(steps).unwrap();
    sim
}

pub fn save(app: &App) -> Vec<u8> {
    let mut bytes = Vec::new();
    Snapshot::capture(app.world()).unwrap().write_to(&mut bytes).unwrap();
    bytes
}

pub fn load(app: &mut App, bytes: &[u8]) -> Result<(), bevy_simloop::LoadError> {
    Snapshot::read_from(bytes)?.restore(app.world_mut())
}
