//! `simloop serve`: runs a world in real time behind the server.
//!
//! The port and the folder of saves are taken first, so that a busy one fails before a long load.
//! No request is answered until the world has loaded.

mod lockstep;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::world::World;
use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Program;
use super::args::{Source, speed};
use super::failure::{Failure, print};
use crate::commands::Pause;
use crate::runtime::history::from_journal;
use crate::runtime::save::disk::is_same_file;
use crate::scenario::FileError;
use crate::server::{self, EarlierSaves, ServerError, ServerPlugin, ServerSettings};
use crate::{
    History, HistoryPlugin, Pool, Recorder, RunError, SignalPlugin, SimAppExt, SimSettings,
    SimWorldExt, run_headless,
};

const TOKEN_VARIABLE: &str = "SIMLOOP_TOKEN";

#[derive(Args, Debug)]
pub(super) struct Serve {
    #[command(flatten)]
    source: Source,
    /// Go on from the newest save in the folder of saves; start anew only if there is none
    #[arg(long)]
    resume: bool,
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
    /// How many autosaves of the running world to keep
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
    /// Memory for going back to past frames; 0 turns that off
    #[arg(long, value_name = "N", default_value = "256", value_parser = clap::value_parser!(u32).range(..=1 << 20))]
    history_mib: u32,
    /// Open a journal as the history, paused at its start
    #[arg(long, value_name = "FILE", conflicts_with_all = ["scenario", "seed", "set", "load", "resume"])]
    replay: Option<PathBuf>,
    /// Leave standard input alone, as a shell's background job must
    #[arg(long)]
    no_console: bool,
    #[command(flatten)]
    lockstep: lockstep::Lockstep,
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

/// The dashboard's address, with the token in it.
fn link(mut address: SocketAddr, token: &str) -> String {
    // Browsers don't open the address that stands for all of them.
    if address.ip().is_unspecified() {
        let is_ipv4 = address.is_ipv4();
        address.set_ip(if is_ipv4 {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}/?token={}", utf8_percent_encode(token, NON_ALPHANUMERIC))
}

impl Serve {
    pub(super) fn execute(self, program: &Program, pool: Pool) -> Result<(), Failure> {
        self.check_journal(&[])?;
        if self.replay.is_some() && self.history_mib == 0 {
            return Err(Failure::input(
                "`--replay` needs a history, which `--history-mib 0` turns off",
            ));
        }
        let mut app = program.app(pool);
        // This comes first, since binding tries to write a file, which a limit may forbid.
        app.add_plugins(SignalPlugin);
        let settings = self.settings();
        let token = settings.token.clone();
        let server = ServerPlugin::bind(settings).map_err(|error| match error {
            ServerError::NeedsToken(_) => {
                Failure::input(format!("{error}: pass --token, or set {TOKEN_VARIABLE}"))
            }
            ServerError::SavesInUse { .. } => {
                Failure::input(format!("{error}: stop that one, or pass another --saves"))
            }
            error => Failure::input(error),
        })?;
        let address = server.address();
        app.add_plugins(server.unopened());
        app.world_mut().resource_mut::<SimSettings>().speed = self.speed;
        self.lockstep.add_plugin(&mut app, &self.saves)?;
        if !self.resume {
            self.tell_of_earlier_saves(app.world());
        }
        if let Some(host) = self.lockstep.host_to_join() {
            self.add_history(&mut app);
            lockstep::join(&mut app, host)?;
            if app.should_exit().is_some() {
                return Ok(());
            }
        } else if let Some(journal) = &self.replay {
            self.add_history(&mut app);
            match from_journal::open(&mut app, journal) {
                _ if app.should_exit().is_some_and(|exit| exit.is_success()) => return Ok(()),
                opened => opened.map_err(|error| FileError::new(journal, error))?,
            }
        } else {
            self.populate(program, &mut app)?;
            match app.run_steps(0) {
                Err(RunError::Exit(exit)) if exit.is_success() => return Ok(()),
                loaded => loaded.map_err(Failure::check)?,
            }
            self.add_history(&mut app);
        }

        let world = app.world_mut();
        if self.paused {
            world.apply_command(Pause).map_err(Failure::check)?;
        }
        if let Some(path) = &self.record {
            Recorder::start(world, path, self.hash_every)
                .map_err(|error| FileError::new(path, error))?;
        }
        // The port is bound already, so whoever reads this line can connect at once.
        print(format_args!("listening on http://{address}"))?;
        if let Some(token) = token {
            // This is not logged, since logs are kept and passed around.
            print(format_args!("open {}", link(address, &token)))?;
        }
        server::open(world)
            .map_err(|error| Failure::input(format!("the server cannot start: {error}")))?;
        if run_headless(&mut app).is_error() {
            return Err(Failure::check("the server did not end well; the log says why"));
        }
        Ok(())
    }

    /// A game that has added a history of its own keeps that. A follower cannot seek, and so keeps
    /// none.
    fn add_history(&self, app: &mut App) {
        if !app.world().contains_resource::<History>() {
            let mib = if self.lockstep.host_to_join().is_some() { 0 } else { self.history_mib };
            let bytes = usize::try_from(u64::from(mib) << 20).unwrap_or(usize::MAX);
            HistoryPlugin::with_budget(bytes).add_to(app);
        }
    }

    /// Builds the world from an earlier save if `--resume` finds one, and otherwise from the source.
    fn populate(&self, program: &Program, app: &mut App) -> Result<(), Failure> {
        if self.resume {
            let earlier = EarlierSaves::find(app.world());
            let earlier = earlier.map_err(|error| FileError::new(&self.saves, error))?;
            EarlierSaves::expect_restarts(app.world_mut());
            if earlier.newest().is_some() {
                app.start_simulation().map_err(Failure::check)?;
                let none_loads = "none of its saves loads; to start anew, move them away";
                return match earlier.resume(app.world_mut()) {
                    true => Ok(()),
                    false => Err(FileError::new(&self.saves, none_loads).into()),
                };
            }
            // The saves may be on a volume that is not mounted yet, and a new world would hide them.
            if self.saves.ancestors().any(|folder| folder.is_symlink() && !folder.exists()) {
                let cause = "a link on its way leads nowhere, so its saves cannot be looked for";
                return Err(FileError::new(&self.saves, cause).into());
            }
            tracing::info!("{} has no save to resume, so a new world starts", self.saves.display());
        }
        let built = program.populate(app, &self.source)?;
        let maps = built.map(|(scenario, _)| scenario.paths_read()).unwrap_or_default();
        Ok(self.check_journal(&maps)?)
    }

    /// From now on `--resume` would find this run's autosaves first.
    fn tell_of_earlier_saves(&self, world: &World) {
        if let Some(newest) = EarlierSaves::find(world).ok().and_then(|earlier| earlier.newest()) {
            tracing::warn!(
                "{} has saves of an earlier world, which are kept. To go on from the newest save at \
                 each start, pass --resume; to go back to that world, pass --load {}",
                self.saves.display(),
                newest.display(),
            );
        }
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

    /// Refuses a journal that would overwrite the file that the world comes from.
    fn check_journal(&self, maps: &[PathBuf]) -> Result<(), FileError> {
        let Some(journal) = &self.record else { return Ok(()) };
        let mut inputs = [&self.source.scenario, &self.source.load, &self.replay]
            .into_iter()
            .flatten()
            .chain(maps);
        if inputs.any(|input| is_same_file(input, journal)) {
            return Err(FileError::new(
                journal,
                "it is the world's source, and would be overwritten",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_link_names_an_address_that_a_browser_opens() {
        let link = |address: &str| super::link(address.parse().unwrap(), "a+b#c");
        assert_eq!(link("0.0.0.0:80"), "http://127.0.0.1:80/?token=a%2Bb%23c");
        assert_eq!(link("[::]:80"), "http://[::1]:80/?token=a%2Bb%23c");
        assert_eq!(link("127.0.0.2:80"), "http://127.0.0.2:80/?token=a%2Bb%23c");
    }
}
