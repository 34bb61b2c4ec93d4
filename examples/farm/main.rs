//! A farm: a small simulation of its own, on the runtime alone. `docs/tutorial.md` builds it.
//!
//! With no arguments it runs its demo. `serve` adds the dashboard, and `--help` lists the rest.

use std::process::ExitCode;
use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{self, Scenario, ScenarioAppExt};
use serde::{Deserialize, Serialize};

#[derive(Component, Serialize, Deserialize, Clone)]
struct Crop {
    at: [i32; 2],
    ripeness: f64,
    moisture: f64,
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Barn {
    harvests: u64,
    grain_kg: f64,
}

fn grow(mut crops: Query<(&SimId, &mut Crop)>, clock: Res<SimClock>, random: Res<Random>) {
    for (&id, mut crop) in &mut crops {
        if clock.is_turn_of(id) {
            let rain = random.keyed("rain", id, clock.step()).unit() * 0.004;
            crop.moisture = (crop.moisture * 0.99 + rain).min(1.0);
            crop.ripeness += crop.moisture * 0.01;
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Thresh {
    moisture: f64,
}

impl Job for Thresh {
    const NAME: &'static str = "farm.thresh";
    type Snapshot = ();
    type Output = f64;

    fn run(&self, (): &()) -> f64 {
        (1..=10_000).map(|ear| self.moisture.sqrt() / f64::from(ear)).sum()
    }

    fn apply(&self, result: JobResult<f64>, world: &mut World) {
        let mut barn = world.resource_mut::<Barn>();
        barn.harvests += 1;
        barn.grain_kg += result.output.unwrap_or(0.0);
    }
}

fn harvest(mut crops: ById<&mut Crop>, mut jobs: ResMut<Jobs>) {
    for (id, mut crop) in crops.iter_mut().filter(|(_, crop)| crop.ripeness >= 1.0) {
        let job = JobRequest::new(Thresh { moisture: crop.moisture }, Arc::new(()));
        // If the queue is full, the crop waits for the next round.
        if jobs.request(job.owned_by(id)).is_ok() {
            crop.ripeness = 0.0;
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Water {
    row: i32,
}

impl SimCommand for Water {
    const NAME: &'static str = "water";
    const HELP: &'static str = "row: soaks a row of crops";

    fn apply(self, world: &mut World) -> CommandResult {
        let mut crops = world.query::<&mut Crop>();
        let row = crops.iter_mut(world).filter(|crop| crop.at[1] == self.row);
        match row.map(|mut crop| crop.moisture = 1.0).count() {
            0 => Err(InputError::new("no crop grows there").under("row")),
            count => Ok(Reply::default().with("watered", count)),
        }
    }
}

#[derive(Deserialize)]
struct Field {
    size: [u8; 2],
}

fn sow(field: Field, world: &mut World) -> Result<(), InputError> {
    let [width, height] = field.size.map(i32::from);
    let cells = (0..height).flat_map(|y| (0..width).map(move |x| [x, y]));
    world.spawn_batch(cells.map(|at| Crop { at, ripeness: 0.0, moisture: 0.3 }));
    Ok(())
}

const DEMO: &str = r#"
ticks = 600
farm = { size = [48, 27] }
event = [{ tick = 40, do = "water", row = 9 }]
expect = [{ tick = 600, value = "farm.harvests", above = 1000 }]
"#;

struct FieldView;

impl scenario::MapView for FieldView {
    fn name(&self) -> &'static str {
        "field"
    }

    fn bounds(&self, world: &World) -> Option<scenario::MapBounds> {
        let [x, y] = world.by_id::<Crop>().map(|(_, crop)| crop.at).max()?;
        Some(scenario::MapBounds { min: [0, 0, 0], max: [x, y, 0] })
    }

    fn layers(&self, _: &World) -> Vec<scenario::Layer> {
        ["ripeness", "moisture"].map(|name| scenario::Layer::new(name, "%", [0.0, 100.0])).into()
    }

    fn draw(&self, world: &World, layer: &str, _deck: i32, raster: &mut scenario::Raster) {
        for (_, crop) in world.by_id::<Crop>() {
            let share = if layer == "moisture" { crop.moisture } else { crop.ripeness };
            raster.set(crop.at, scenario::Ground::Open, Some(share as f32 * 100.0));
        }
    }
}

fn farm(app: &mut App) {
    app.save_component::<Crop>("farm.crop")
        .save_resource::<Barn>("farm.barn")
        .add_systems(GameSimulation, grow)
        .add_systems_every(60, GameSimulation, harvest.after(grow))
        .add_job::<Thresh>()
        .add_command::<Water>()
        .add_section("farm", |field, world, _| Ok(sow(field, world)?))
        .add_resource_reading::<Barn>("farm")
        .add_map_view(FieldView);
}

fn demo() -> Scenario {
    Scenario::parse("demo.toml", DEMO).expect("the demo is valid TOML")
}

fn main() -> ExitCode {
    let program = Program::new().with_title("farm", "1.0", "Grows and sells crops");
    program.with_plugin(|| farm).with_demo(demo()).main()
}

#[test]
fn the_farm_is_deterministic() -> Result {
    let verdict = bevy_simloop::verify(9_000, |app| {
        demo().set_up(app.add_plugins(farm).world_mut())?;
        Ok(())
    })?;
    assert!(verdict.passed(), "{verdict}");
    Ok(())
}
