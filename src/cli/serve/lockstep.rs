//! The flags by which `simloop serve` takes followers or follows a host.

use std::path::Path;
use std::time::{Duration, Instant};

use bevy_app::App;
use clap::{Args, ValueEnum};

use super::seconds;
use crate::cli::failure::Failure;
use crate::lockstep::{FollowerPlugin, HostPlugin, HostUrl, LockstepStatus, Side, WhenSlow};
use crate::{Pacer, SimAppExt};

const TOKEN_VARIABLE: &str = "SIMLOOP_JOIN_TOKEN";
/// How long the first join tries a host that cannot be reached. Later ones try for good.
const PATIENCE: Duration = Duration::from_secs(5);
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(Args, Debug)]
#[command(next_help_heading = "Lockstep")]
pub(super) struct Lockstep {
    /// Let up to this many followers run this world in lockstep
    #[arg(long, value_name = "N", default_value = "0")]
    followers: u16,
    /// What to do about a follower that cannot keep up
    #[arg(long, value_name = "WHAT", default_value = "slow-down", requires = "followers")]
    when_slow: Slow,
    /// How far behind a follower may be; slowing down begins at half of it
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds, requires = "followers")]
    max_lag: Duration,
    /// Hold the world while a follower gets it
    #[arg(long, requires = "followers")]
    hold_for_joins: bool,
    /// Steps between two comparisons with the followers [default: as 2% of the time allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), requires = "followers")]
    check_every: Option<u64>,
    /// Follow the host at http://ADDR, whose world, speed and pauses then hold here
    #[arg(long, value_name = "URL", conflicts_with_all = [
        "followers", "scenario", "seed", "set", "load", "resume", "replay", "speed", "paused",
        "auto_pause", "history_mib",
    ])]
    join: Option<HostUrl>,
    /// The host's token [default: $SIMLOOP_JOIN_TOKEN]
    #[arg(long, value_name = "TOKEN", requires = "join")]
    join_token: Option<String>,
    /// What the host calls this follower [default: a number]
    #[arg(long, value_name = "NAME", requires = "join")]
    join_name: Option<String>,
}

#[derive(ValueEnum, Clone, Copy, Debug)]
enum Slow {
    SlowDown,
    Drop,
}

impl Lockstep {
    pub(super) fn host_to_join(&self) -> Option<&HostUrl> {
        self.join.as_ref()
    }

    /// A game that has added a host of its own keeps that.
    pub(super) fn add_plugin(&self, app: &mut App, saves: &Path) -> Result<(), Failure> {
        let own_side = app.world().get_resource::<LockstepStatus>().map(|status| status.side);
        let desyncs = saves.join("desyncs");
        if let Some(mut host) = self.join.clone() {
            if own_side.is_some() {
                return Err(Failure::input(
                    "this program sets up lockstep itself, and takes no `--join`",
                ));
            }
            let inherited = || std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
            if let Some(token) = self.join_token.clone().or_else(inherited) {
                host = host.with_token(&token).map_err(Failure::input)?;
            }
            let name = self.join_name.clone().unwrap_or_default();
            app.add_plugins(FollowerPlugin::websocket(host).named(name).keep_desyncs_in(desyncs));
        } else if self.followers > 0 && own_side == Some(Side::Follower) {
            return Err(Failure::input("this program follows a host, and so takes no followers"));
        } else if self.followers > 0 && own_side.is_none() {
            let when_slow = match self.when_slow {
                Slow::SlowDown => WhenSlow::SlowDown,
                Slow::Drop => WhenSlow::Drop,
            };
            let host = HostPlugin::new(self.followers.into()).keep_desyncs_in(desyncs);
            let host = host
                .when_slow(when_slow)
                .most_lag(self.max_lag)
                .hold_for_joins(self.hold_for_joins);
            app.add_plugins(self.check_every.into_iter().fold(host, HostPlugin::check_every));
        }
        Ok(())
    }
}

/// Runs frames until the host's world has come, or the app is asked to exit.
pub(super) fn join(app: &mut App, host: &HostUrl) -> Result<(), Failure> {
    app.start_simulation().map_err(Failure::check)?;
    let (mut pacer, mut in_touch, mut told) = (Pacer::default(), Instant::now(), Instant::now());
    while app.should_exit().is_none() {
        let status = app.world().resource::<LockstepStatus>();
        match (status.progress, &status.error) {
            _ if status.connected => break,
            (Some(progress), _) => {
                in_touch = Instant::now();
                if in_touch - told >= PROGRESS_EVERY {
                    tracing::info!("lockstep: joining, {:.0}%", 100.0 * progress);
                    told = in_touch;
                }
            }
            (None, Some(error)) if status.was_refused || in_touch.elapsed() >= PATIENCE => {
                let hint =
                    if error.contains("its token") { ": pass the right --join-token" } else { "" };
                return Err(Failure::input(format!("cannot join {host}: {error}{hint}")));
            }
            (None, _) => {}
        }
        pacer.frame(app);
    }
    Ok(())
}
