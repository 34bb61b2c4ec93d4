//! Scenarios of any size whose cost could easily grow faster than they do.

use bevy_simloop::Random;

/// A kind of input, and a size of it that takes long enough to time.
pub struct Scene {
    /// What the table calls it.
    pub name: &'static str,
    /// The smaller of the two sizes.
    pub size: u64,
    /// The scenario of a given size.
    pub text: fn(u64) -> String,
    /// The exit status of a run.
    pub status: i32,
}

/// The rows of the benchmark.
pub const SCENES: [Scene; 13] = [
    Scene { name: "tangled-transformers", size: 500, text: tangled_transformers, status: 0 },
    Scene { name: "expected-sensors", size: 1000, text: expected_sensors, status: 0 },
    Scene { name: "expectation-each-tick", size: 4000, text: expectation_each_tick, status: 0 },
    Scene { name: "unmet-expectations", size: 1000, text: unmet_expectations, status: 1 },
    Scene { name: "cable-taken-up", size: 2500, text: cable_taken_up, status: 0 },
    Scene { name: "pipes-cut-among-tanks", size: 1000, text: pipes_cut_among_tanks, status: 0 },
    Scene { name: "tanks-removed", size: 1000, text: tanks_removed, status: 0 },
    Scene { name: "missing-names", size: 1000, text: missing_names, status: 2 },
    Scene { name: "inline-events", size: 10_000, text: inline_events, status: 0 },
    Scene { name: "event-tables", size: 10_000, text: event_tables, status: 0 },
    Scene { name: "named-events", size: 10_000, text: named_events, status: 0 },
    Scene { name: "many-counts", size: 1000, text: many_counts, status: 0 },
    Scene { name: "thin-map", size: 209_715, text: thin_map, status: 0 },
];

const ROOM: &str = "station = { layout = \"###\\n#.#\\n###\" }\n";

fn list(key: &str, entries: impl Iterator<Item = String>) -> String {
    format!("{key} = [\n{}]\n", String::from_iter(entries.map(|entry| format!("{{ {entry} }},\n"))))
}

/// A map that is one row of at least `cells` cells, with no air to simulate.
fn strip(cells: u64) -> String {
    format!("station = {{ layout = '{}' }}\n", "#".repeat(cells as usize))
}

fn sensors(count: u64) -> String {
    list("thing", (0..count).map(|n| format!("kind = 'sensor', name = 'sensor-{n}', at = [1, 1]")))
}

/// Networks of one cell, each with a generator or a load, and three transformers to random others.
pub fn tangled_transformers(networks: u64) -> String {
    let (mut random, mut things) = (Random::new(1).stream("tangle").clone(), Vec::new());
    for x in (0..networks).map(|network| 2 * network) {
        let (kind, watts) = (["generator", "load"][random.below(2) as usize], random.below(1000));
        things.push(format!("kind = '{kind}', at = [{x}, 0], watts = {watts}"));
        for _ in 0..3 {
            let to = (x + 2 + 2 * random.below(networks - 1)) % (2 * networks);
            let limit = 100 + random.below(900);
            things.push(format!(
                "kind = 'transformer', from = [{x}, 0], to = [{to}, 0], max_w = {limit}"
            ));
        }
    }
    let cables = list("cable", (0..networks).map(|network| format!("from = [{}, 0]", 2 * network)));
    let things = list("thing", things.into_iter());
    format!("ticks = 5\nmax_things = {}\n{}{cables}{things}", 4 * networks, strip(2 * networks))
}

/// Named sensors, each with an expectation.
pub fn expected_sensors(count: u64) -> String {
    let expect = |n| format!("tick = 1, value = 'things.sensor-{n}.pressure_kpa', above = 100");
    format!("{ROOM}{}{}", sensors(count), list("expect", (0..count).map(expect)))
}

/// An expectation for each tick, listed from the last tick to the first.
pub fn expectation_each_tick(ticks: u64) -> String {
    let expect = |tick| format!("tick = {tick}, value = 'tick', equals = {tick}");
    format!("{ROOM}{}", list("expect", (0..ticks).rev().map(expect)))
}

/// Expectations that all fail, one to a line from the third on.
pub fn unmet_expectations(count: u64) -> String {
    let expect = |n| format!("tick = 1, value = 'gas.cells', equals = {}", n + 2);
    format!("{ROOM}{}", list("expect", (0..count).map(expect)))
}

/// All of a rated cable but its last cell is cut, from its first cell on, one cell in each tick.
pub fn cable_taken_up(cells: u64) -> String {
    let cable = format!("cable = [{{ from = [0, 0], to = [{cells}, 0], rating_w = 100 }}]\n");
    let cut = |x| format!("tick = {x}, do = 'cut-cable', at = [{x}, 0]");
    format!("{}{cable}{}", strip(cells + 1), list("event", (0..cells).map(cut)))
}

/// A row of tanks on one pipe, and the `event` for each of them.
fn tanks(count: u64, event: fn(u64) -> String) -> String {
    let pipe = format!("pipe = [{{ from = [0, 0], to = [{count}, 0] }}]\n");
    let tank = |x| format!("kind = 'tank', name = 't{x}', at = [{x}, 0], volume_l = 1, air = {{}}");
    let [tanks, events] =
        [list("thing", (0..count).map(tank)), list("event", (0..count).map(event))];
    format!("{}{pipe}{tanks}{events}", strip(count + 1))
}

/// The pipe under each tank of a network is cut.
pub fn pipes_cut_among_tanks(count: u64) -> String {
    tanks(count, |x| format!("tick = 1, do = 'cut-pipe', at = [{x}, 0]"))
}

/// Each tank of a network is removed.
pub fn tanks_removed(count: u64) -> String {
    tanks(count, |x| format!("tick = 1, do = 'remove', name = 't{x}'"))
}

/// Named sensors, and an event for each that misspells its name.
pub fn missing_names(count: u64) -> String {
    let remove = |n| format!("tick = 1, do = 'remove', name = 'censor-{n}'");
    format!("{ROOM}{}{}", sensors(count), list("event", (0..count).map(remove)))
}

/// One list of events, nearly all of which wait beyond the end of the run.
pub fn inline_events(count: u64) -> String {
    let event = |tick| format!("tick = {tick}, do = 'set-tile', at = [1, 1], tile = '.'");
    format!("ticks = 10\n{ROOM}{}", list("event", (0..count).map(event)))
}

/// The same events as `[[event]]` tables.
pub fn event_tables(count: u64) -> String {
    let event =
        |tick| format!("[[event]]\ntick = {tick}\ndo = 'set-tile'\nat = [1, 1]\ntile = '.'\n");
    format!("ticks = 10\n{ROOM}{}", String::from_iter((0..count).map(event)))
}

/// Waiting events that name a thing, and so are checked against each other.
pub fn named_events(count: u64) -> String {
    let event = |tick| format!("tick = {tick}, do = 'set', name = 'sensor-0', at = [1, 1]");
    format!("ticks = 10\n{ROOM}{}{}", sensors(1), list("event", (0..count).map(event)))
}

/// Entries that each scatter two sensors, over as many rooms of 20 cells.
pub fn many_counts(count: u64) -> String {
    let room = format!("#######\\n{}#######", "#.....#\\n".repeat(4));
    let things = list("thing", (0..count).map(|_| "kind = 'sensor', count = 2".to_owned()));
    format!(
        "ticks = 1\nstation = {{ layout = \"{room}\", repeat = [{}, 10] }}\n{things}",
        count / 10
    )
}

/// A row of floor cells, each alone in space.
pub fn thin_map(cells: u64) -> String {
    format!("station = {{ layout = '.', repeat = [{cells}, 1] }}\n")
}
