//! A station from the text of a scenario.

use bevy_app::App;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::StationPlugin;

/// An app with the station's plugins. `steps_per_tick` is 30 in a game, and 1 to time ticks alone.
pub fn app(pool: Pool, steps_per_tick: u32) -> App {
    let mut app = App::new();
    app.insert_resource(pool).add_plugins((SimLoopPlugins, StationPlugin));
    app.insert_resource(SimClock::new(2 * steps_per_tick, steps_per_tick).with_loading_steps(0));
    app
}

/// Builds `scenario` in `app`.
pub fn set_up(app: &mut App, scenario: &str) {
    let built = Scenario::parse("bench.toml", scenario).and_then(|it| it.set_up(app.world_mut()));
    built.unwrap_or_else(|error| panic!("{error:#}"));
}

/// A scenario with `station`, cable all over it, and `things` in all: a generator, and loads whose
/// heat keeps their rooms awake.
pub fn heated((station, [x, y]): (String, [usize; 2]), things: usize) -> String {
    let loads = things - 1;
    format!(
        "max_things = {things}
        cable = [{{ from = [0, 0], to = [{x}, {y}] }}]
        thing = [
            {{ kind = 'generator', at = [0, 0], watts = 1e12 }},
            {{ kind = 'load', count = {loads}, watts = 200 }},
        ]
        {station}"
    )
}

/// One walled hall of `side` × `side` cells, with its last cell.
pub fn hall(side: usize) -> (String, [usize; 2]) {
    let (wall, row) = ("#".repeat(side + 2), format!("#{}#\n", ".".repeat(side)));
    (format!("[station]\nlayout = '''\n{wall}\n{}{wall}'''\n", row.repeat(side)), [side + 1; 2])
}
