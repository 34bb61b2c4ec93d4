//! A dedicated server for any simulation: an HTTP API, metrics, a dashboard, a console, saves,
//! auto-pause and a watchdog.
//!
//! Only the stepping thread touches the world. The server's own threads send it commands and reads
//! through bounded queues, and read what it last published, so no client can hold it up.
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
mod frame_stats;
mod history_stats;
mod http;
mod inspect;
mod lockstep_stats;
mod requests;
mod responder;
mod saves;
mod settings;
mod shared;
mod status;
mod trends;
mod watchdog;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Mutex, PoisonError};

use bevy_app::{App, AppExit, First, Last, OnAppExitSystems, Plugin};
use bevy_ecs::prelude::*;

pub use settings::{ServerError, ServerSettings};

use crate::scenario::Readings;
use crate::{
    AfterStep, Branched, Capture, CommandAppExt, History, PreSimulation, Profile, Restored,
    Shutdown, WorldStopped,
};
use responder::Responder;
#[cfg(feature = "cli")]
pub(crate) use saves::EarlierSaves;
use saves::{Claim, Load, Save, Saves};
pub(crate) use status::STATUS_KEYS;

/// The server's commands.
pub mod commands {
    pub use super::saves::{Load, Save};
}

/// Serves the app that it is added to, from the first frame until the app exits. Add it after
/// [`SimLoopPlugins`](crate::SimLoopPlugins). It works under any runner, and starts the
/// [`Profile`].
///
/// This serves on a free port of loopback until a client sends `quit`:
///
/// ```
/// use std::io::{Read, Write};
/// use std::net::TcpStream;
///
/// use bevy_simloop::prelude::*;
/// use bevy_simloop::server::{ServerPlugin, ServerSettings};
///
/// let saves = tempfile::tempdir()?;
/// let mut settings = ServerSettings::default();
/// settings.listen = "127.0.0.1:0".parse()?;
/// settings.saves = saves.path().to_owned();
/// let server = ServerPlugin::bind(settings)?;
///
/// // The port is bound already, so the request waits there until the app runs.
/// let mut client = TcpStream::connect(server.address())?;
/// let body = r#"{"do": "quit"}"#;
/// write!(client, "POST /api/command HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
///
/// let exit = bevy_app::App::new().add_plugins((SimLoopPlugins, HeadlessPlugin, server)).run();
/// let mut response = String::new();
/// client.read_to_string(&mut response)?;
/// assert!(exit.is_success() && response.contains("200 OK"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ServerPlugin {
    address: SocketAddr,
    settings: ServerSettings,
    /// The port and the folder of saves, until the plugin is added to an app.
    taken: Mutex<Option<(TcpListener, Claim)>>,
    opens_itself: bool,
}

/// The port, bound but not yet answering.
#[derive(Resource)]
struct Unopened(TcpListener, ServerSettings);

impl ServerPlugin {
    /// Checks `settings` and takes the port and the folder of saves.
    pub fn bind(settings: ServerSettings) -> Result<Self, ServerError> {
        settings.check()?;
        let failed = |cause| ServerError::Listen { address: settings.listen, cause };
        let listener = TcpListener::bind(settings.listen).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        if let Some(folder) = &settings.requests {
            std::fs::create_dir_all(folder)
                .map_err(|cause| ServerError::Requests { folder: folder.clone(), cause })?;
        }
        let taken = Mutex::new(Some((listener, Claim::new(&settings.saves)?)));
        Ok(Self { address, settings, taken, opens_itself: true })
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
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (listener, claim) = taken.expect("a server should be added to one app only");
        Readings::reserve(app, STATUS_KEYS);
        let is_open = resource_exists::<Responder>;
        let saves = Saves::new(&self.settings, claim, app.world());
        app.insert_resource(Unopened(listener, self.settings.clone()))
            .insert_resource(saves)
            .add_command::<Save>()
            .add_command::<Load>()
            // Time taken here counts against no step's budget, and a headless runner makes it up.
            .add_systems(PreSimulation, serve.run_if(is_open).ambiguous_with_all())
            .add_systems(AfterStep, responder::count_step.run_if(is_open).ambiguous_with_all())
            .add_systems(Last, responder::end_frame.run_if(is_open).before(OnAppExitSystems))
            .init_resource::<trends::Trends>()
            .add_observer(after_restore)
            .add_observer(after_branch)
            .add_observer(after_stop)
            .add_observer(responder::before_followers_answer)
            .add_observer(|_: On<Shutdown>, mut commands: Commands| commands.queue(close));
        if self.opens_itself {
            app.add_systems(First, open_or_exit.run_if(resource_exists::<Unopened>));
        }
    }
}

/// The autosaves of a world that has been replaced are kept. A look at the past replaces none.
fn after_restore(
    _: On<Restored>,
    mut saves: ResMut<Saves>,
    (history, open): (Option<Res<History>>, Option<Res<Responder>>),
) {
    if !history.is_some_and(|history| history.is_restoring()) {
        saves.begin_series();
        if open.is_some() {
            saves.outdate_newest();
        }
    }
}

fn after_stop(_: On<WorldStopped>, mut saves: ResMut<Saves>, history: Option<Res<History>>) {
    if !history.is_some_and(|history| history.is_in_past()) {
        saves.begin_series();
    }
}

/// The autosaves of the future that was dropped are kept too.
fn after_branch(_: On<Branched>, mut commands: Commands) {
    commands.queue(|world: &mut World| {
        world.resource_mut::<Saves>().begin_series();
        trends::forget_the_rest(world);
    });
}

/// Starts the server's threads.
pub(crate) fn open(world: &mut World) -> io::Result<()> {
    let Some(Unopened(listener, settings)) = world.remove_resource() else { return Ok(()) };
    world.resource::<Saves>().sweep();
    Capture::warm_up(world);
    world.resource_mut::<Profile>().start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let shared = Responder::open(world, runtime.handle().clone());
    runtime.spawn(watchdog::watch(shared.clone(), settings.watchdog_after, world));
    world.insert_resource(http::Thread::start(runtime, listener, shared.clone(), &settings)?);
    world.insert_resource(auto_pause::AutoPause::new(settings.auto_pause));
    if settings.release_stray_holds {
        world.insert_resource(watchdog::StrayHolds::new(&settings));
    }
    if let Some(folder) = settings.requests {
        requests::start(shared.clone(), folder)?;
    }
    if settings.console {
        console::start(shared, world.resource())?;
    }
    Ok(())
}

fn open_or_exit(world: &mut World) {
    if let Err(error) = open(world) {
        tracing::error!("the server cannot start: {error}");
        world.write_message(AppExit::error());
    }
}

/// Does the server's work on the stepping thread, before a frame's steps.
fn serve(world: &mut World) {
    auto_pause::follow_clients(world);
    watchdog::release_stray_holds(world);
    saves::autosave_if_due(world);
    responder::respond(world);
    trends::sample_if_cheap(world);
}

/// Saves, answers whoever still waits, and stops the server's threads.
fn close(world: &mut World) {
    if !world.contains_resource::<Responder>() {
        return;
    }
    // Followers are told while their connections are still served.
    crate::lockstep::host::dismiss_all(world);
    if !saves::save_at_exit(world) {
        world.write_message(AppExit::error());
    }
    world.resource::<Responder>().shared.closing.send_replace(true);
    answers::send_all(world);
    world.remove_resource::<Responder>();
    world.remove_resource::<http::Thread>();
}
