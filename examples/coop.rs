//! A co-op game: the sea wears a dike down, and each player has sandbags to mend it with.
//!
//! With no arguments, two bots play a minute of it over a transport in memory. To play it yourself,
//! run `coop host` and, in another terminal, `coop join http://127.0.0.1:7878 Ada`. Then type
//! `mend 3`, `pause` or `quit` in either.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Pause;
use bevy_simloop::lockstep::{Acceptor, CommandRule, FollowerPlugin, HostPlugin};
use bevy_simloop::prelude::*;
use bevy_simloop::server::{ServerPlugin, ServerSettings};
use bevy_simloop::{AfterTick, Harness};
use serde::{Deserialize, Serialize};

const HOST: &str = "host";
const FULL_HEIGHT: u32 = 9;
const BAGS: u32 = 20;

#[derive(Resource, Serialize, Deserialize, Clone)]
struct Dike {
    heights: [u32; 8],
    floods: u32,
    bags_used: BTreeMap<String, u32>,
}

impl Default for Dike {
    fn default() -> Self {
        Self { heights: [FULL_HEIGHT; 8], floods: 0, bags_used: BTreeMap::new() }
    }
}

#[derive(Serialize, Deserialize)]
struct Mend {
    at: usize,
    /// The host's rule fills this in for a follower.
    player: Option<String>,
}

impl SimCommand for Mend {
    const NAME: &'static str = "mend";
    const HELP: &'static str = "at: uses one of your sandbags on that stretch, from 0 to 7";

    fn apply(self, world: &mut World) -> CommandResult {
        let Dike { heights, bags_used, .. } = world.resource_mut::<Dike>().into_inner();
        let height =
            heights.get_mut(self.at).ok_or_else(|| InputError::new("the dike ends at 7"))?;
        let used = bags_used.entry(self.player.unwrap_or(HOST.to_owned())).or_default();
        if *used == BAGS {
            return Err(InputError::new("you have no sandbags left"));
        }
        (*height, *used) = (FULL_HEIGHT, *used + 1);
        Ok(Reply::default().with("bags_left", BAGS - *used))
    }
}

fn break_wave(mut dike: ResMut<Dike>, mut random: ResMut<Random>) {
    let at = random.stream("waves").below(8) as usize;
    dike.floods += u32::from(dike.heights[at] == 0);
    dike.heights[at] = dike.heights[at].saturating_sub(1);
}

/// All of the game. It is the same on every machine, and knows nothing of a network.
fn game(app: &mut App) {
    app.save_resource::<Dike>("coop.dike").add_command::<Mend>().add_systems(Tick, break_wave);
}

/// Lets three others in, who spend only their own sandbags and leave the speed to the host.
fn host(app: &mut App) {
    let rule = CommandRule::new(|world, peer, command| match command.name() {
        Mend::NAME => {
            let mut json = command.as_json().clone();
            json["player"] = format!("guest {}", peer.name).into();
            Ok(json.into())
        }
        "speed" => Err(InputError::new("only the host sets the speed")),
        _ => CommandRule::standard(world, command),
    });
    app.add_plugins(HostPlugin::new(3)).insert_resource(rule);
}

fn describe(dike: &Dike) -> String {
    format!("{:?}, {} floods, sandbags used: {:?}", dike.heights, dike.floods, dike.bags_used)
}

/// Runs in real time, with a console, until `quit`.
fn play(mut app: App, listen: &str) -> Result<(), Box<dyn Error>> {
    let (mut settings, saves) = (ServerSettings::default(), tempfile::tempdir()?);
    (settings.listen, settings.saves, settings.console) =
        (listen.parse()?, saves.path().into(), true);
    let server = ServerPlugin::bind(settings)?;
    println!("listening on http://{}", server.address());
    let show = |dike: Res<Dike>| println!("{}", describe(&dike));
    let is_due = |ticks: Res<TickCounter>| ticks.count().is_multiple_of(4);
    app.add_plugins((HeadlessPlugin, server)).add_systems(AfterTick, show.run_if(is_due)).run();
    Ok(())
}

fn let_bots_play() -> Result<(), Box<dyn Error>> {
    let (mut first, mut second) = (Harness::new(), Harness::new());
    first.add_plugins((game, host)).run_ticks(10)?;
    let acceptor = first.get::<Acceptor>().clone();
    let follower = FollowerPlugin::new(move || Ok(acceptor.connect_in_memory())).named("Ada");
    second.add_plugins((game, follower));

    for frame in 1..=3020 {
        for (player, turn) in [(&mut first, 100), (&mut second, 300)] {
            if frame % 400 == turn {
                let heights = player.get::<Dike>().heights;
                let at = (0..8).min_by_key(|&at| heights[at]).unwrap_or(0);
                player.get::<CommandSender>().send(Mend { at, player: None })?;
            }
            player.frame(Duration::from_millis(20));
        }
        if frame == 3000 {
            second.get::<CommandSender>().send(Pause)?;
        }
    }
    for (name, player) in [(HOST, &first), ("Ada", &second)] {
        println!("{name:>4} sees {}, hash {}", describe(player.get()), player.hash());
    }
    assert_eq!(first.hash(), second.hash());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let mut app = App::new();
    app.add_plugins((SimLoopPlugins, game));
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => let_bots_play(),
        ["host"] => {
            app.add_plugins(host);
            play(app, "127.0.0.1:7878")
        }
        ["join", url, name] => {
            app.add_plugins(FollowerPlugin::websocket(url.parse()?).named(name));
            play(app, "127.0.0.1:0")
        }
        _ => Err("the arguments are `host`, or `join URL NAME`, or none".into()),
    }
}
