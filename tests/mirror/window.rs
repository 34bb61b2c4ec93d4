//! A window with no renderer, whose frames take the time that the test gives them.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Step;
use bevy_simloop::mirror::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{AnyCommand, HistoryPlugin};
use bevy_time::TimeUpdateStrategy;
use serde::{Deserialize, Serialize};

pub const STEP_S: f64 = 1.0 / 60.0;

#[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct X(pub f64);

impl Blend for X {
    fn blend(&self, to: &Self, share: f32) -> Self {
        Self(self.0 + (to.0 - self.0) * f64::from(share))
    }

    fn is_teleport(&self, to: &Self) -> bool {
        (to.0 - self.0).abs() > 1e5
    }
}

pub fn walk(mut all: Query<&mut X>) {
    all.iter_mut().for_each(|mut x| x.0 += 1.0);
}

/// A simulation that starts paused, with one `X` at 0.
pub fn mirror(extend: impl FnOnce(&mut App) + Send + 'static) -> MirrorPlugin {
    MirrorPlugin::new(|| {
        let mut app = App::new();
        app.insert_resource(Pool::new(1)).add_plugins((SimLoopPlugins, HistoryPlugin::default()));
        app.insert_resource(SimClock::default().with_loading_steps(0));
        app.world_mut().resource_mut::<SimSettings>().paused_after_loading = true;
        app.save_component::<X>("x").world_mut().spawn(X(0.0));
        extend(&mut app);
        app
    })
}

/// Every message of one type that the window has had.
#[derive(Resource)]
pub struct Log<M: Message>(pub Vec<M>);

pub struct Window(App);

impl Deref for Window {
    type Target = App;

    fn deref(&self) -> &App {
        &self.0
    }
}

impl DerefMut for Window {
    fn deref_mut(&mut self) -> &mut App {
        &mut self.0
    }
}

impl Window {
    pub fn new(mirror: MirrorPlugin) -> Self {
        let mut window = Self(App::new());
        window.add_plugins(mirror);
        window.keep::<Answer>().keep::<Snapped>().keep::<SimulationEnded>();
        window
    }

    pub fn keep<M: Message + Clone>(&mut self) -> &mut Self {
        let keep = |mut new: MessageReader<M>, mut log: ResMut<Log<M>>| {
            log.0.extend(new.read().cloned());
        };
        self.insert_resource(Log::<M>(Vec::new())).add_systems(Update, keep);
        self
    }

    pub fn log<M: Message>(&self) -> &[M] {
        &self.get::<Log<M>>().0
    }

    pub fn get<R: Resource>(&self) -> &R {
        self.world().resource()
    }

    pub fn now_s(&self) -> f64 {
        self.get::<PresentationClock>().elapsed_s()
    }

    pub fn frame(&mut self, seconds: f64) {
        let length = TimeUpdateStrategy::ManualDuration(Duration::from_secs_f64(seconds));
        self.insert_resource(length).update();
    }

    #[track_caller]
    pub fn frames_until(&mut self, seconds: f64, mut is_done: impl FnMut(&mut Self) -> bool) {
        let began = Instant::now();
        while (self.frame(seconds), !is_done(self)).1 {
            assert!(began.elapsed().as_secs() < 60, "it did not happen");
            std::thread::sleep(Duration::from_micros(300));
        }
    }

    /// Waits for the answer in frames of no length, in which the clock stands still.
    #[track_caller]
    pub fn ask(&mut self, command: impl Into<AnyCommand>) -> CommandResult {
        let ticket = self.get::<Simulation>().send(command).unwrap();
        let find = |window: &Self| window.log::<Answer>().iter().position(|it| it.ticket == ticket);
        self.frames_until(0.0, |window| find(window).is_some());
        self.log::<Answer>()[find(self).unwrap()].result.clone()
    }

    /// Runs steps, and frames until the mirror shows the last.
    #[track_caller]
    pub fn steps(&mut self, steps: u64) -> &mut Self {
        self.frame(0.0);
        let end_s = self.now_s() + steps as f64 * STEP_S;
        self.ask(Step::new(steps)).unwrap();
        self.frames_until(0.01, |window| window.now_s() > end_s - 1e-9);
        self
    }

    /// The values of a component, with their ids, by id.
    pub fn all<C: Component + Clone>(&self) -> Vec<(u64, C)> {
        let ids = self.get::<SimIds>().iter();
        ids.filter_map(|(id, it)| Some((id.get(), self.world().get::<C>(it)?.clone()))).collect()
    }

    pub fn entity(&self, id: u64) -> Option<Entity> {
        self.get::<SimIds>().iter().find_map(|(other, it)| (other.get() == id).then_some(it))
    }

    pub fn x(&self) -> f64 {
        self.all::<X>()[0].1.0
    }
}

/// A system that runs in one step.
pub fn in_step(step: u64, work: fn(&mut World)) -> impl Fn(&mut World) {
    move |world| {
        if world.resource::<SimClock>().step() == step {
            work(world);
        }
    }
}

pub fn sim_entity(world: &World, id: u64) -> Entity {
    world.resource::<SimIds>().iter().find(|(other, _)| other.get() == id).unwrap().1
}
