//! `simloop serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::Program;
use super::args::{Source, speed};
use super::failure::{Failure, print};
use crate::commands::Pause;
use crate::scenario::FileError;
use crate::server::{self, ServerError, ServerPlugin, ServerSettings};
use crate::{
    Pool, Recorder, RunError, SignalPlugin, SimAppExt, SimSettings, SimWorldExt, run_headless,
};

const TOKEN_VARIABLE: &str = "SIMLOOP_TOKEN";

#[derive(Args, Debug)]
pub(super) struct Serve {
    #[command(flatten)]
    source: Source,
    /// Simulated seconds a second, to start with
    #[arg(long, value_name = "X", default_value = "1")]
    #[arg(value_parser = speed, allow_negative_numbers = true)]
    speed: f64,
    /// Start paused
    #[arg(long)]
    paused: bool,
    /// Where to listen; port 0 picks a free one. Any address but loopback needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878", value_parser = address)]
    listen: SocketAddr,
    /// The secret that every request must carry [default: $SIMLOOP_TOKEN]
    #[arg(long)]
    token: Option<String>,
    /// The folder of saves and autosaves
    #[arg(long, value_name = "DIR", default_value = "saves")]
    saves: PathBuf,
    /// Seconds between autosaves; with 0, only on exit and on auto-pause
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    autosave: Duration,
    /// How many autosaves to keep
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(1..))]
    keep: u16,
    /// Answer each inspector request NAME.json in this folder with NAME.snapshot.json
    #[arg(long, value_name = "DIR")]
    requests: Option<PathBuf>,
    /// Pause while no client is connected
    #[arg(long)]
    auto_pause: bool,
    /// Log why, when no step or no due tick has run for this long
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    watchdog: Duration,
    /// Let the watchdog release stray holds; never the operator's, or the one for saving
    #[arg(long)]
    release_stray_holds: bool,
    /// Write a journal, for `run --replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Steps between the journal's hashes
    #[arg(long, value_name = "N", default_value = "600", value_parser = clap::value_parser!(u64).range(1..))]
    hash_every: u64,
    /// Leave standard input alone, as a shell's background job must
    #[arg(long)]
    no_console: bool,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let unusable = |error| format!("{error}; an address looks like 127.0.0.1:7878");
    let found = text.to_socket_addrs().map_err(unusable)?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| "the name has no address".to_owned())
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().map_err(|error| format!("{error}"))?;
    Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())
}

impl Serve {
    pub(super) fn execute(self, program: &Program, pool: Pool) -> Result<(), Failure> {
        self.check_journal()?;
        let server = ServerPlugin::bind(self.settings()).map_err(|error| match error {
            ServerError::NeedsToken(_) => {
                Failure::input(format!("{error}: pass --token, or set {TOKEN_VARIABLE}"))
            }
            error => Failure::input(error),
        })?;
        let address = server.address();
        let mut app = program.app(pool);
        app.add_plugins((SignalPlugin, server.unopened()));
        app.world_mut().resource_mut::<SimSettings>().speed = self.speed;
        program.populate(&mut app, &self.source)?;
        match app.run_steps(0) {
            Err(RunError::Exit(exit)) if exit.is_success() => return Ok(()),
            loaded => loaded.map_err(Failure::check)?,
        }

        let world = app.world_mut();
        if self.paused {
            world.apply_command(Pause).map_err(Failure::check)?;
        }
        if let Some(path) = &self.record {
            Recorder::start(world, path, self.hash_every).map_err(|it| FileError::new(path, it))?;
        }
        // The port is bound already, so whoever reads this line can connect at once.
        print(format_args!("listening on http://{address}"))?;
        server::open(world)
            .map_err(|it| Failure::input(format!("the server cannot start: {it}")))?;
        if run_headless(&mut app).is_error() {
            return Err(Failure::check("the server did not end well; the log says why"));
        }
        Ok(())
    }

    fn settings(&self) -> ServerSettings {
        let inherited = || std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        ServerSettings {
            listen: self.listen,
            token: self.token.clone().or_else(inherited),
            saves: self.saves.clone(),
            requests: self.requests.clone(),
            console: !self.no_console,
            auto_pause: self.auto_pause,
            autosave_every: Some(self.autosave).filter(|every| !every.is_zero()),
            autosaves_kept: self.keep.into(),
            watchdog_after: self.watchdog,
            release_stray_holds: self.release_stray_holds,
        }
    }

    fn check_journal(&self) -> Result<(), FileError> {
        let Some(journal) = &self.record else { return Ok(()) };
        let real = |path: &Path| path.canonicalize().ok();
        let mut inputs = [&self.source.scenario, &self.source.load].into_iter().flatten();
        if real(journal).is_some_and(|it| inputs.any(|input| real(input).as_ref() == Some(&it))) {
            return Err(FileError::new(
                journal,
                "it is the world's source, and would be overwritten",
            ));
        }
        Ok(())
    }
}
