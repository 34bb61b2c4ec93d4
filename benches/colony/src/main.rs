//! A colony on the station, with 15 saved types, 4 kinds of thing and 6 commands. It stands for a
//! user's game in the figures for rebuilds; `benches/rebuild` times it.

mod commands;
mod kinds;
mod state;
mod systems;

use std::process::ExitCode;

use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::scenario::Scenario;

const DEMO: &str = "
ticks = 600
cable = [{ from = [1, 1], to = [4, 1] }]
thing = [
  { kind = 'generator', at = [1, 1], watts = 5000 },
  { kind = 'plant', name = 'wheat', at = [1, 1], co2_mol_per_s = 0.01 },
  { kind = 'heater', at = [2, 1], target_k = 295 },
  { kind = 'drill', name = 'drill', at = [3, 1], ore = 'iron' },
  { kind = 'bunk', at = [4, 1], comfort = 0.5 },
]
event = [
  { tick = 1, do = 'hire', name = 'miner', trade = 'miner', at = [2, 1] },
  { tick = 2, do = 'order', goods = 'iron', amount = 3 },
  { tick = 3, do = 'research', topic = 'smelting' },
]
expect = [{ tick = 600, value = 'colony.hired', above = 0 }]
[station]
layout = '''
######
#....#
######
'''";

fn main() -> Result<ExitCode> {
    let plugins = || (state::plugin, kinds::plugin, commands::plugin, systems::plugin);
    let demo = Scenario::parse("colony.toml", DEMO)?;
    Ok(Program::simloop().with_plugin(plugins).with_demo(demo).main())
}
