//! The managers' hooks, as schedules, and the order of managers within them.

use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleLabel};
use bevy_time::{Real, Time};

use crate::runtime::command::queue::CommandSender;
use crate::runtime::health::activity::Cadence;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::{Guards, HealthAppExt, Manager, run_guarded};
use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;
use crate::runtime::stepping::holds::Holds;

const SLOW_UPDATE: Duration = Duration::from_millis(100);

/// Runs once, in the first frame. A failure here quarantines the whole manager, its step and tick
/// systems included. Releasing it runs the hooks that have not succeeded yet.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ManagerAwake;

/// Like [`ManagerAwake`], once every manager is awake.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ManagerStart;

/// Runs every frame, paused or not, before the steps. It may read the simulation and send
/// commands; a manager simulates in its step or tick systems.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ManagerUpdate;

/// Runs at most every 100 ms, after the steps, and not while paused.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ManagerSlowUpdate;

/// In each of the four manager schedules, runs after every manager.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AfterManagers;

/// The managers, in order.
#[derive(Resource, Debug, Default)]
pub struct Managers {
    order: Vec<Manager>,
    /// Those that were quarantined when the start hooks last ran; `None` before the first time.
    failed: Option<Vec<Manager>>,
    since_slow_update: Duration,
}

impl Managers {
    /// Every manager, in the order in which they run.
    pub fn all(&self) -> &[Manager] {
        &self.order
    }

    /// Those that failed in awake or start, and have not been released.
    pub fn failed(&self) -> &[Manager] {
        self.failed.as_deref().unwrap_or_default()
    }
}

/// Adds managers to an app.
pub trait ManagerAppExt: Sealed {
    /// Puts `manager` after those added before it, in each of the manager schedules.
    ///
    /// ```
    /// # use bevy_simloop::prelude::*;
    /// # use bevy_ecs::prelude::*;
    /// # #[derive(Resource)] struct Funds(u64);
    /// fn open_books(mut commands: Commands) {
    ///     commands.insert_resource(Funds(100));
    /// }
    /// fn collect_taxes(mut funds: ResMut<Funds>) {
    ///     funds.0 += 5;
    /// }
    ///
    /// const ECONOMY: Manager = Manager("economy");
    /// let mut sim = bevy_simloop::Harness::new();
    /// sim.add_manager(ECONOMY)
    ///     .add_systems(ManagerAwake, open_books.in_set(ECONOMY))
    ///     .add_systems(Tick, collect_taxes.in_set(ECONOMY))
    ///     .run_ticks(2)?;
    /// assert_eq!(sim.get::<Funds>().0, 110);
    /// # Ok::<(), bevy_simloop::RunError>(())
    /// ```
    ///
    /// # Panics
    /// If its name is taken.
    fn add_manager(&mut self, manager: Manager) -> &mut Self;
}

fn hooks() -> [(InternedScheduleLabel, Cadence); 4] {
    [
        (ManagerAwake.intern(), Cadence::Once),
        (ManagerStart.intern(), Cadence::Once),
        (ManagerUpdate.intern(), Cadence::Frame),
        (ManagerSlowUpdate.intern(), Cadence::Frame),
    ]
}

impl ManagerAppExt for App {
    fn add_manager(&mut self, manager: Manager) -> &mut Self {
        let mut managers = self.resource_or_default::<Managers>();
        assert!(!managers.order.contains(&manager), "two managers are called `{}`", manager.0);
        let previous = managers.order.last().copied();
        managers.order.push(manager);
        for (hook, _) in hooks() {
            self.configure_sets(hook, manager.before(AfterManagers));
            if let Some(previous) = previous {
                self.configure_sets(hook, manager.after(previous));
            }
        }
        self
    }
}

pub(super) fn add_schedules(app: &mut App) {
    app.ensure_resource::<Managers>().add_releaser(start_again);
    for (hook, cadence) in hooks() {
        Guards::want(app.world_mut(), hook, cadence);
    }
}

pub(super) fn update(world: &mut World) {
    if world.resource::<Guards>().broken.is_some() {
        return;
    }
    let _acting = CommandSender::act_as_simulation(world);
    if world.resource::<Managers>().failed.is_none() {
        start(world);
    }
    run_guarded(world, ManagerUpdate.intern());
}

/// Runs released hooks at once, so that no step finds a manager that is released but not started.
fn start_again(world: &mut World, _: &str) -> bool {
    let released = world.resource_mut::<Faults>().take_start_released();
    if released {
        start(world);
    }
    released
}

fn start(world: &mut World) {
    run_guarded(world, ManagerAwake.intern());
    run_guarded(world, ManagerStart.intern());
    let (order, faults) = (&world.resource::<Managers>().order, world.resource::<Faults>());
    let failed: Vec<Manager> =
        order.iter().copied().filter(|manager| faults.manager_is_quarantined(manager.0)).collect();
    if !order.is_empty() {
        tracing::info!("{} managers loaded, {} failed", order.len() - failed.len(), failed.len());
    }
    world.resource_mut::<Managers>().failed = Some(failed);
}

pub(super) fn slow_update(world: &mut World) {
    if world.resource::<Holds>().is_paused() || world.resource::<Guards>().broken.is_some() {
        return;
    }
    let delta = world.resource::<Time<Real>>().delta();
    let waited = &mut world.resource_mut::<Managers>().into_inner().since_slow_update;
    *waited += delta;
    if *waited >= SLOW_UPDATE {
        *waited = Duration::ZERO;
        let _acting = CommandSender::act_as_simulation(world);
        run_guarded(world, ManagerSlowUpdate.intern());
    }
}
