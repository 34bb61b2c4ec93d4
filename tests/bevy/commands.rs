//! What a game's own command may hold and read.

use std::collections::BTreeMap;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::serde_json::json;
use bevy_simloop::{AnyCommand, Recorder, replay};
use bevy_time::{Fixed, Time};
use serde::{Deserialize, Serialize};

use crate::checks::*;
use crate::log;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Barn,
    Field { row: u8 },
}

#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default)]
struct Plan {
    by_id: BTreeMap<SimId, f32>,
    by_number: BTreeMap<u32, BTreeMap<i8, bool>>,
    by_cell: BTreeMap<(i32, i32), Option<u8>>,
    by_place: BTreeMap<Place, Place>,
    by_text: BTreeMap<String, Vec<u8>>,
}

impl SimCommand for Plan {
    const NAME: &'static str = "plan";

    fn apply(self, world: &mut World) -> CommandResult {
        world.insert_resource(self);
        Ok(Reply::default())
    }
}

fn planned(app: &mut App) {
    app.save_resource::<Plan>("plan").add_command::<Plan>();
}

#[test]
fn maps_with_any_keys() {
    let (mut first, folder) = (sim(planned), tempfile::tempdir().unwrap());
    sow(&mut first, 1);
    let plan = Plan {
        by_id: [(first.get::<SimIds>().iter().next().unwrap().0, 0.1)].into(),
        by_number: [(7, [(-1, true)].into())].into(),
        by_cell: [((1, -2), None), ((0, 3), Some(4))].into(),
        by_place: [(Place::Barn, Place::Field { row: 1 }), (Place::Field { row: 2 }, Place::Barn)]
            .into(),
        by_text: [("[1,2]".to_owned(), vec![5])].into(),
    };
    assert_eq!(
        AnyCommand::from(plan.clone()).as_json()["by_cell"],
        json!({ "[0,3]": 4, "[1,-2]": null })
    );
    let journal = folder.path().join("journal");
    Recorder::start(first.world_mut(), &journal, 1).unwrap();
    first.get::<CommandSender>().send(plan.clone()).unwrap();
    first.run_steps(2).unwrap();
    Recorder::finish(first.world_mut()).unwrap();
    let mut second = sim(planned);
    assert_eq!(replay(&mut second, &journal).unwrap().commands, 1);
    assert_eq!((first.get::<Plan>(), second.get::<Plan>()), (&plan, &plan));

    let error = first.world_mut().apply_command(json!({ "do": "plan", "by_cell": { "up": 1 } }));
    assert!(error.unwrap_err().to_string().starts_with("by_cell.up: invalid type"));
}

#[test]
fn an_unknown_key_in_a_variant_is_logged() {
    log::start();
    let plan =
        json!({ "do": "plan", "by_place": { "Barn": { "Field": { "row": 1, "rows": 2 } } } });
    sim(planned).world_mut().apply_command(plan).unwrap();
    assert_eq!(log::lines_with("unknown key `rows`; did you mean `row`?").len(), 1);
}

#[derive(Serialize, Deserialize)]
struct Stamp;

impl SimCommand for Stamp {
    const NAME: &'static str = "stamp";

    fn apply(self, world: &mut World) -> CommandResult {
        let (time, fixed) = (*world.resource::<Time>(), *world.resource::<Time<Fixed>>());
        let all = [time.elapsed(), time.delta(), fixed.elapsed(), fixed.delta(), fixed.overstep()];
        all.iter().for_each(|time| world.resource_mut::<Tally>().add(time.as_nanos() as u64));
        Ok(Reply::default().with("ns", all.map(|time| time.as_nanos() as u64).to_vec()))
    }
}

#[test]
fn time() {
    let mut sim = works(|app| {
        let send =
            |mut agenda: ResMut<Agenda>, clock: Res<SimClock>| agenda.delay(&clock, 0, Stamp);
        app.add_command::<Stamp>().add_systems(GameSimulation, send);
    });
    sim.frame(Duration::from_millis(5));
    let frame_time = (sim.get::<Time>().delta(), sim.get::<Time<Fixed>>().overstep());
    let (reply, step) = (sim.world_mut().apply_command(Stamp).unwrap(), 16_666_667);
    assert_eq!(reply.get("ns"), Some(&json!([40 * step, step, 40 * step, step, 0])));
    assert_eq!((sim.get::<Time>().delta(), sim.get::<Time<Fixed>>().overstep()), frame_time);
}

#[test]
fn one_that_fails_in_the_agenda_is_one_fault() {
    #[derive(Serialize, Deserialize)]
    struct Trip;
    impl SimCommand for Trip {
        const NAME: &'static str = "trip";

        fn apply(self, world: &mut World) -> CommandResult {
            world.commands().queue(|_: &mut World| -> Result { Err("a stone".into()) });
            Ok(Reply::default())
        }
    }
    let sim = fails_alike(|app| {
        app.set_error_handler(bevy_ecs::error::warn).add_command::<Trip>();
        app.world_mut().resource_mut::<Agenda>().at_tick(1, Trip);
    });
    assert!(only_fault(&sim).who == "trip" && only_fault(&sim).message.contains("a stone"));
}
