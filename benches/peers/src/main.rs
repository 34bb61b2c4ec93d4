//! Measures bevy_simloop beside its peers. Each figure is the other side's time over ours.

#[path = "../../scenes/data.rs"]
pub mod data;
#[path = "../../scenes/devices.rs"]
pub mod devices;
#[path = "../../scenes/hall.rs"]
pub mod hall;
#[path = "../../scenes/lived_in.rs"]
pub mod lived_in;
#[path = "../../scenes/steps.rs"]
pub mod steps;
#[path = "../../scenes/streets.rs"]
pub mod streets;
#[path = "../../scenes/world.rs"]
pub mod world;

mod contests;
mod flecs;
mod hecs;
mod large_station;
mod plain_air;
mod race;

use clap::Parser;
use serde_json::{Map, Value};

/// Measures bevy_simloop beside its peers. Each figure is the other side's time over ours.
#[derive(Parser)]
struct Arguments {
    /// Print one JSON object instead of the table
    #[arg(long)]
    json: bool,
    /// Run only these groups [default: all]
    #[arg(value_parser = contests::ALL.map(|it| it.0))]
    groups: Vec<String>,
}

fn main() {
    let Arguments { json, groups } = Arguments::parse();
    // Before any `TaskPoolPlugin`, which would leave `par_iter` fewer threads than there are cores.
    bevy_tasks::ComputeTaskPool::get_or_init(bevy_tasks::TaskPool::new);
    if !json {
        println!("{:<22}{:>10}{:>8}{:>14}{:>14}", "name", "figure", "aim", "ours", "other side");
    }
    let is_chosen = |name| groups.is_empty() || groups.iter().any(|group| group == name);
    let chosen = contests::ALL.iter().filter(|(name, _)| is_chosen(*name));
    let mut figures = Map::new();
    for (name, aim, result) in chosen.flat_map(|(_, contest)| contest()) {
        if !json {
            let race::Race { ratio, ours, theirs } = result;
            let short = if ratio < aim { "  short of its aim" } else { "" };
            println!("{name:<22}{ratio:>10.2}{aim:>8}{ours:>14.2?}{theirs:>14.2?}{short}");
        }
        figures.insert(name.to_owned(), result.ratio.into());
    }
    if json {
        println!("{}", Value::Object(figures));
    }
}
