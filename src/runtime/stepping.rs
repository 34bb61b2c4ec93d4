//! Turns host time into steps. Wall time decides how many steps run, never what one computes.
//!
//! To follow a frame, start at [`driver`]. It takes the frame's time from the [`frame_clock`], asks
//! [`plan`] for a number of steps, and then takes turns between [`between_steps`] and [`step`].
//! The whole order of a frame is in [`schedules`]. No two files here import each other.

mod between_steps;
pub(crate) mod clients;
pub(crate) mod controls;
mod derived_holds;
mod driver;
pub(crate) mod exact;
pub(crate) mod frame_clock;
pub(crate) mod holds;
pub(crate) mod interval;
pub(crate) mod life_cycle;
pub(crate) mod listeners;
pub(crate) mod loading;
pub(crate) mod messages;
pub(crate) mod plan;
pub(crate) mod run;
pub(crate) mod schedules;
pub(crate) mod settings;
pub(crate) mod speed;
pub(crate) mod start_stop;
pub(crate) mod states;
mod step;
pub(crate) mod tick;
mod virtual_time;

use bevy_app::{App, Last, OnAppExitSystems, Plugin, RunFixedMainLoop, RunFixedMainLoopSystems};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleCleanupPolicy;
use bevy_time::{TimePlugin, run_fixed_main_schedule};

use super::command::apply::CommandGate;
use super::command::registry::CommandAppExt;
use super::resources::DefaultResources;
use super::save::saved_types::SaveAppExt;
use schedules::FrameSystems;

/// The step driver, in place of Bevy's fixed loop, with speed, pause, loading and the tick.
///
/// It adds `TimePlugin` if that is missing, so add Bevy's own plugins first.
#[derive(Default, Debug)]
pub(crate) struct SteppingPlugin;

impl Plugin for SteppingPlugin {
    fn build(&self, app: &mut App) {
        if !app.is_plugin_added::<TimePlugin>() {
            app.add_plugins(TimePlugin);
        }
        let keep_order = ScheduleCleanupPolicy::RemoveSystemsOnly;
        app.remove_systems_in_set(RunFixedMainLoop, run_fixed_main_schedule, keep_order)
            .expect("Bevy's fixed loop should be there to replace");
        schedules::add(app);
        app.resource_or_default::<CommandGate>().listen(derived_holds::after_command);

        app.ensure_resource::<settings::SimSettings>()
            .ensure_resource::<speed::SimSpeed>()
            .ensure_resource::<holds::Holds>()
            .ensure_resource::<loading::Progress>()
            .ensure_resource::<start_stop::AppStage>()
            .ensure_resource::<frame_clock::FrameClock>()
            .ensure_resource::<virtual_time::SharedSpeed>()
            .ensure_resource::<listeners::StepListeners>()
            .ensure_resource::<exact::Stepper>()
            .ensure_resource::<tick::TickTime>()
            .register_type::<settings::SimSettings>()
            .register_type::<speed::SimSpeed>()
            .register_type::<life_cycle::LifeCycle>()
            .register_type::<tick::TickCounter>()
            .save_resource::<life_cycle::LifeCycle>(life_cycle::KEY)
            .save_resource::<tick::TickCounter>("tick")
            .add_observer(driver::after_restore)
            .add_command::<controls::Pause>()
            .add_command::<controls::Resume>()
            .add_command::<controls::SetSpeed>()
            .add_command::<controls::Step>()
            .add_command::<controls::SetPreference>()
            .add_command::<controls::Quit>()
            .add_command::<life_cycle::SetMode>()
            .add_command::<life_cycle::SetRole>()
            .add_command::<life_cycle::SetWorldState>()
            .add_command::<life_cycle::Reset>()
            .add_command::<tick::ControlTick>();

        let frame = (FrameSystems::Start, FrameSystems::Managers, FrameSystems::Simulate);
        let frame = (frame.chain(), FrameSystems::SlowManagers).chain();
        app.configure_sets(RunFixedMainLoop, frame.in_set(RunFixedMainLoopSystems::FixedMainLoop))
            .add_systems(RunFixedMainLoop, start_stop::start_once.in_set(FrameSystems::Start))
            .add_systems(RunFixedMainLoop, driver::drive.in_set(FrameSystems::Simulate))
            .add_systems(Last, start_stop::shut_down_on_exit.in_set(OnAppExitSystems));
    }
}
