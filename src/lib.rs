//! A simulation runtime on Bevy's ECS, for cities, colonies and stations. Its goals, by rank:
//!
//! 1. Wall time decides how many steps run, never what a step computes.
//! 2. A fault stays where it is: one failing system, manager or entity is named and set aside.
//! 3. Nothing stops silently: every pause and slowdown has a reason that can be read.
//! 4. Nothing comes from nowhere: gas and energy balance against a ledger.
//! 5. Within all that, the most steps a second.
//!
//! ```
//! use bevy_app::App;
//! use bevy_ecs::prelude::*;
//! use bevy_simloop::prelude::*;
//!
//! #[derive(Component, Clone, serde::Serialize, serde::Deserialize)]
//! struct Crop { height_m: f64 }
//!
//! fn grow_crops(mut crops: Query<&mut Crop>) {
//!     crops.iter_mut().for_each(|mut crop| crop.height_m += 0.25);
//! }
//!
//! let mut app = App::new();
//! app.add_plugins(SimLoopPlugins)
//!     .save_component::<Crop>("farm.crop")
//!     .add_systems(GameSimulation, grow_crops);
//! let crop = app.world_mut().spawn(Crop { height_m: 0.0 }).id();
//! app.run_steps(8)?;
//! assert_eq!(app.world().get::<Crop>(crop).unwrap().height_m, 2.0);
//! # Ok::<(), bevy_simloop::RunError>(())
//! ```
//!
//! The crate's root is the runtime, and [`mirror`] runs it beside a window. `station`, `city`, `server`,
//! `scenario` and `cli` each have a feature of the same name.

#[cfg(feature = "city")]
pub mod city;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "lockstep")]
pub mod lockstep;
pub mod mirror;
#[cfg(feature = "path")]
pub mod path;
mod runtime;
#[cfg(feature = "scenario")]
pub mod scenario;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "station")]
pub mod station;
#[cfg(feature = "sweep")]
pub mod sweep;

/// Readings, replies and commands of any kind are its values.
pub use serde_json;

pub use runtime::SimLoopPlugins;
pub use runtime::command::agenda::{Agenda, CommandRefused};
pub use runtime::command::apply::{CommandApplied, SimWorldExt};
pub use runtime::command::origin::CommandOrigin;
pub use runtime::command::queue::{CommandSender, SendError};
pub use runtime::command::registry::{
    AnyCommand, CommandAppExt, CommandRegistry, CommandResult, Reply, SimCommand,
};
pub use runtime::health::activity::Activity;
pub use runtime::health::faults::{Fault, FaultPolicy, Faults};
pub use runtime::health::profile::{Profile, SystemTime};
pub use runtime::health::schedules::{BuildError, Critical, HealthAppExt, Manager};
pub use runtime::history::HistoryPlugin;
pub use runtime::history::commands::HistoryAppExt;
pub use runtime::history::state::{History, HistorySpan};
pub use runtime::history::travel::{Branched, SeekEnded};
pub use runtime::input::InputError;
pub use runtime::jobs::barrier::FrameBarrier;
pub use runtime::jobs::deadline::{Backlog, JobId, JobRequest, Jobs, QueueFull};
pub use runtime::jobs::job::{Job, JobAppExt, JobFailed, JobResult};
pub use runtime::jobs::wall_clock::WallClock;
pub use runtime::journal::player::{Player, ReplayError, Replayed};
pub use runtime::journal::record::ModelVersion;
pub use runtime::journal::recorder::Recorder;
pub use runtime::journal::recording::Recording;
pub use runtime::journal::replay::replay;
pub use runtime::managers::life_cycle::{
    AfterManagers, ManagerAppExt, ManagerAwake, ManagerSlowUpdate, ManagerStart, ManagerUpdate,
    Managers,
};
pub use runtime::managers::threaded::{
    Link, ManagerThread, ThreadedManager, ThreadedManagerAppExt,
};
pub use runtime::pool::Pool;
pub use runtime::running::diagnostics::SimDiagnosticsPlugin;
pub use runtime::running::handle::{SimHandle, SpawnError};
pub use runtime::running::harness::Harness;
pub use runtime::running::headless::{HeadlessPlugin, Pacer, run_headless};
pub use runtime::running::signals::SignalPlugin;
pub use runtime::running::trace::Trace;
pub use runtime::running::verify::{Difference, Verdict, Verifier, VerifyError, verify, verify_on};
pub use runtime::save::capture::Capture;
pub use runtime::save::detached::Detached;
pub use runtime::save::diff::{Change, PartDiff, StateDiff};
pub use runtime::save::error::{LoadError, SaveError};
pub use runtime::save::hash::StateHash;
pub use runtime::save::parts::{SavedPart, unsaved_components};
pub use runtime::save::restore::{Restored, Restoring};
pub use runtime::save::saved_types::{Savable, SaveAppExt};
pub use runtime::save::snapshot::Snapshot;
pub use runtime::state::clock::{BUCKETS, SimClock};
pub use runtime::state::id::{ById, Preview, SimId, SimIds};
pub use runtime::state::random::{Random, SimRng};
pub use runtime::stepping::clients::{Client, Clients};
pub use runtime::stepping::exact::Stepper;
pub use runtime::stepping::holds::{Hold, HoldRefused, Holds, PauseChanged, PauseRequested};
pub use runtime::stepping::interval::{IntervalAppExt, every};
pub use runtime::stepping::life_cycle::{LifeCycle, Mode, Role, WorldState, WorldStopped, is_host};
pub use runtime::stepping::loading::Progress;
pub use runtime::stepping::messages::{StepMessage, StepMessageAppExt, StepMessages, StepReader};
pub use runtime::stepping::plan::Limit;
pub use runtime::stepping::run::{RunError, SimAppExt};
pub use runtime::stepping::schedules::{
    AfterStep, AfterTick, EditorSimulation, GameSimulation, LoadSimulation, PostSimulation,
    PreSimulation, Tick,
};
pub use runtime::stepping::settings::{Preference, SimSettings};
pub use runtime::stepping::speed::{MAX_SPEED, SimSpeed, SpeedError};
pub use runtime::stepping::start_stop::Shutdown;
pub use runtime::stepping::states::StepStateAppExt;
pub use runtime::stepping::tick::{TickControl, TickCounter, TickState, TickTime};
pub use runtime::unwind::catch::catch_panic;

/// The runtime's own commands. Send them with a [`CommandSender`], or apply them with
/// [`SimWorldExt::apply_command`].
pub mod commands {
    pub use crate::runtime::command::release::Release;
    pub use crate::runtime::history::commands::{Branch, Seek};
    pub use crate::runtime::stepping::controls::{
        Pause, Quit, Resume, SetPreference, SetSpeed, Step,
    };
    pub use crate::runtime::stepping::life_cycle::{Reset, SetMode, SetRole, SetWorldState};
    pub use crate::runtime::stepping::tick::ControlTick;
}

/// Reading what users wrote, with errors that name the key and the cause.
pub mod input {
    pub use crate::runtime::input::{amount, optional_amount, positive, read, read_beside, share};
}

/// What most simulations need: the plugins, the schedules, and the traits that extend `App`.
pub mod prelude {
    pub use crate::{
        Agenda, ById, CommandAppExt, CommandResult, CommandSender, Faults, GameSimulation,
        HeadlessPlugin, HealthAppExt, Hold, Holds, InputError, IntervalAppExt, Job, JobAppExt,
        JobRequest, JobResult, Jobs, LoadSimulation, Manager, ManagerAppExt, ManagerAwake,
        ManagerSlowUpdate, ManagerStart, ManagerUpdate, Pool, PostSimulation, PreSimulation,
        Random, Reply, SaveAppExt, SimAppExt, SimClock, SimCommand, SimId, SimIds, SimLoopPlugins,
        SimSettings, SimSpeed, SimWorldExt, StepMessageAppExt, StepMessages, StepReader,
        StepStateAppExt, ThreadedManagerAppExt, Tick, TickCounter,
    };
}
