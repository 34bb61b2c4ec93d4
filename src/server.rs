//! A dedicated server for any simulation: an HTTP API, metrics, a dashboard, a console, saves,
//! auto-pause and a watchdog.
//!
//! Only the stepping thread touches the world. The server's own threads send it commands and
//! errands through bounded queues, and read what it last published, so no client can hold it up.
//!
//! ```no_run
//! use bevy_simloop::prelude::*;
//! use bevy_simloop::server::{ServerPlugin, ServerSettings};
//!
//! let server = ServerPlugin::bind(ServerSettings::default())?;
//! println!("listening on http://{}", server.address());
//! bevy_app::App::new().add_plugins((SimLoopPlugins, HeadlessPlugin, server)).run();
//! # Ok::<(), bevy_simloop::server::ServerError>(())
//! ```

mod answers;
mod auto_pause;
mod console;
mod desk;
mod http;
mod inspect;
mod link;
mod requests;
mod saves;
mod settings;
mod status;
mod vitals;
mod watchdog;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Mutex, PoisonError};

use bevy_app::{App, AppExit, First, Last, OnAppExitSystems, Plugin};
use bevy_ecs::prelude::*;

pub use settings::{ServerError, ServerSettings};

use crate::{AfterStep, CommandAppExt, PreSimulation, Profile, Shutdown};
use desk::Desk;
use saves::{Load, Save};

/// The server's commands.
pub mod commands {
    pub use super::saves::{Load, Save};
}

/// Serves the app that it is added to, from the first frame until the app exits. Add it after
/// [`SimLoopPlugins`](crate::SimLoopPlugins). It works under any runner, and starts the
/// [`Profile`].
#[derive(Debug)]
pub struct ServerPlugin {
    address: SocketAddr,
    settings: ServerSettings,
    listener: Mutex<Option<TcpListener>>,
    opens_itself: bool,
}

/// The port, bound but not yet answering.
#[derive(Resource)]
struct Unopened(TcpListener, ServerSettings);

impl ServerPlugin {
    /// Checks `settings` and takes the port.
    pub fn bind(settings: ServerSettings) -> Result<Self, ServerError> {
        settings.check()?;
        let failed = |cause| ServerError::Listen { address: settings.listen, cause };
        let listener = TcpListener::bind(settings.listen).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        if let Some(folder) = &settings.requests {
            std::fs::create_dir_all(folder)
                .map_err(|cause| ServerError::Requests { folder: folder.clone(), cause })?;
        }
        Ok(Self { address, settings, listener: Mutex::new(Some(listener)), opens_itself: true })
    }

    /// Where it listens, with the port that was picked if the settings said 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Leaves it to the caller to [`open`] the server.
    #[cfg(feature = "cli")]
    pub(crate) fn unopened(self) -> Self {
        Self { opens_itself: false, ..self }
    }
}

impl Plugin for ServerPlugin {
    fn build(&self, app: &mut App) {
        let listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner).take();
        let listener = listener.expect("a server should be added to one app only");
        let is_open = resource_exists::<Desk>;
        let saves = saves::Saves::new(&self.settings, app.world());
        app.insert_resource(Unopened(listener, self.settings.clone()))
            .insert_resource(saves)
            .add_command::<Save>()
            .add_command::<Load>()
            // Time taken here counts against no step's budget, and a headless runner makes it up.
            .add_systems(PreSimulation, serve.run_if(is_open).ambiguous_with_all())
            .add_systems(AfterStep, desk::count_step.run_if(is_open).ambiguous_with_all())
            .add_systems(Last, desk::end_frame.run_if(is_open).before(OnAppExitSystems))
            .add_observer(|_: On<Shutdown>, mut commands: Commands| commands.queue(close));
        if self.opens_itself {
            app.add_systems(First, open_or_exit.run_if(resource_exists::<Unopened>));
        }
    }
}

/// Starts the server's threads.
pub(crate) fn open(world: &mut World) -> io::Result<()> {
    let Some(Unopened(listener, settings)) = world.remove_resource() else { return Ok(()) };
    world.resource_mut::<Profile>().start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let link = Desk::open(world, runtime.handle().clone());
    runtime.spawn(watchdog::watch(link.clone(), settings.watchdog_after, world));
    world.insert_resource(http::Thread::start(runtime, listener, link.clone(), &settings)?);
    world.insert_resource(auto_pause::Attendance::new(settings.auto_pause));
    if settings.release_stray_holds {
        world.insert_resource(watchdog::StrayHolds::new(&settings));
    }
    if let Some(folder) = settings.requests {
        requests::start(link.clone(), folder)?;
    }
    if settings.console {
        console::start(link, world.resource())?;
    }
    Ok(())
}

fn open_or_exit(world: &mut World) {
    if let Err(error) = open(world) {
        tracing::error!("the server cannot start: {error}");
        world.write_message(AppExit::error());
    }
}

/// The server's share of a frame.
fn serve(world: &mut World) {
    auto_pause::follow_clients(world);
    watchdog::release_stray_holds(world);
    saves::autosave_if_due(world);
    desk::attend(world);
}

/// Saves, answers whoever still waits, and stops the server's threads.
fn close(world: &mut World) {
    if !world.contains_resource::<Desk>() {
        return;
    }
    if !saves::save_at_exit(world) {
        world.write_message(AppExit::error());
    }
    world.resource::<Desk>().link.closing.send_replace(true);
    answers::give_all(world);
    world.remove_resource::<Desk>();
    world.remove_resource::<http::Thread>();
}
