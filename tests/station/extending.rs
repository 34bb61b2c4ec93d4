//! Hooks, taking over a kind, roles, the world's life cycle, and users' parts of a scenario.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::Managers;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Scenario, ScenarioAppExt};
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::random::{Designer, to_toml};
use crate::rig::{Rig, add_station, row};

#[derive(Resource, Default)]
struct Log(Vec<String>);

fn note(text: String) -> impl Fn(ResMut<Log>) + Clone {
    move |mut log| log.0.push(text.clone())
}

fn note_every_phase(app: &mut App) {
    app.init_resource::<Log>();
    for phase in Phase::all().collect::<Vec<_>>().into_iter().rev() {
        app.add_systems(Tick, note(format!("{phase:?}>")).in_set(Hook::After(phase)))
            .add_systems(Tick, note(format!("{phase:?}")).in_set(phase))
            .add_systems(Tick, note(format!("<{phase:?}")).in_set(Hook::Before(phase)));
    }
}

fn notes(phases: &str) -> Vec<String> {
    phases.split(' ').flat_map(|it| [format!("<{it}"), it.to_owned(), format!("{it}>")]).collect()
}

#[test]
fn phases_and_their_hooks_run_in_order() {
    let mut rig = Rig::with(&row(".", ""), &note_every_phase);
    let order = "Sky Rooms Mix Reactions Things Life Pipes Decay Electricity Finish";
    assert_eq!(rig.ticks(1).get::<Log>().0, notes(order));
}

#[test]
fn a_hook_on_several_phases_can_run_once_a_tick() {
    let mut rig = Rig::with(&row(".", ""), &|app| {
        let hooks = [Hook::After(Phase::Finish), Hook::Before(Phase::Mix)];
        app.init_resource::<Log>()
            .add_hook(hooks, note("each".to_owned()))
            .add_hook_once(hooks, note("once".to_owned()));
    });
    let count = |rig: &Rig, text| rig.get::<Log>().0.iter().filter(|it| *it == text).count();
    rig.ticks(3);
    assert_eq!([count(&rig, "each"), count(&rig, "once")], [6, 3]);
    rig.send(json!({ "do": "role", "value": "replica" })).ticks(2);
    assert_eq!([count(&rig, "each"), count(&rig, "once")], [8, 5]);
}

#[test]
fn a_hook_that_panics_starves_no_phase() {
    let mut rig = Rig::with(&row(".", "thing = [{ kind = 'crew', at = [1, 1] }]"), &|app| {
        app.add_hook([Hook::Before(Phase::Life)], || -> () { panic!("a broken hook") });
    });
    rig.ticks(10).shows("gas.moles.co2", 0.1).says("faults.0.quarantined", true);
}

#[test]
fn a_replica_counts_ticks_and_moves_only_the_sky() {
    let mut rig = Rig::with(&to_toml(&Designer::new(2, false).station()), &note_every_phase);
    let before = rig.send(json!({ "do": "role", "value": "replica" })).hash();
    assert_eq!(rig.ticks(1).get::<Log>().0, notes("Sky Finish"));
    let mut changed = rig.ticks(9).shows("tick", 10.0).hash().differences(&before);
    changed.retain(|it| it.starts_with("station.") || it.starts_with("thing."));
    changed.retain(|it| it != "station.sunlit");
    assert_eq!(changed, ["station.sky"]);
}

#[test]
fn stopping_the_world_clears_rooms_pipes_and_tanks() {
    let keys = "pipe = [{ from = [1, 1] }]
        thing = [
            { kind = 'tank', at = [1, 1], volume_l = 90, air = {} },
            { kind = 'tank', at = [2, 1], volume_l = 90, air = {} },
        ]";
    let mut rig = Rig::new(&row(".D", keys));
    let before = rig.ticks(1).number("gas.total_moles");
    rig.send(json!({ "do": "world", "value": "none" }));
    rig.shows("gas.total_moles", 0.0).shows("gas.energy_j", 0.0).shows("gas.added_moles", -before);
}

#[test]
fn a_reset_leaves_no_station_behind() {
    let mut rig = Rig::new(&to_toml(&Designer::new(2, false).station()));
    let mut empty = Rig::new("");
    for rig in [&mut rig, &mut empty] {
        rig.ticks(3).send(json!({ "do": "reset" })).ticks(2);
    }
    assert_eq!(rig.hash(), empty.hash());
    assert!(rig.get::<Things>().is_empty());
}

#[test]
fn the_stations_managers_are_named_and_start() {
    let rig = Rig::new(&row(".", ""));
    let managers = rig.get::<Managers>();
    assert_eq!(managers.all(), [ROOMS, ATMOSPHERICS, ELECTRICITY, LIGHT, OCCLUSION]);
    assert!(managers.failed().is_empty());
}

/// Food that keeps for 100 s and for 50 s. The second is taken over.
fn pantry(take_over: &dyn Fn(&mut App)) -> Rig {
    let things = "thing = [
        { kind = 'food', name = 'kept', at = [1, 1], shelf_life_s = 100 },
        { kind = 'food', name = 'taken', at = [1, 1], shelf_life_s = 50 },
    ]";
    let mut rig = Rig::with(&row(".", things), take_over);
    rig.ticks(20).shows("kept.freshness", 0.9);
    rig
}

fn is_taken(food: &Food) -> bool {
    food.shelf_life_s == 50.0
}

#[test]
fn a_kind_can_be_filtered_at_dispatch() {
    let mut rig = pantry(&|app| _ = app.filter_things::<Food>(|food| !is_taken(food)));
    assert_eq!(rig.shows("taken.freshness", 1.0).get::<Things>().len(), 2);
}

#[test]
fn a_kind_can_be_refused_at_registration() {
    let mut rig = pantry(&|app| _ = app.refuse_things::<Food>(is_taken));
    assert_eq!(rig.shows("taken.freshness", 1.0).get::<Things>().len(), 1);
    let taken = rig.entity("taken");
    assert_eq!(rig.world_mut().register_thing(taken), Err(RegisterError::Refused("food")));
}

#[test]
fn a_kind_can_be_driven_by_a_users_system_at_the_same_cadence() {
    fn smoulder(mut refused: Dispatcher<Food, Without<Registered>>) {
        refused.for_each(|food, (), turn| {
            food.freshness -= 0.01;
            turn.heat(1e-6);
        });
    }
    let mut rig = pantry(&|app| {
        app.refuse_things::<Food>(is_taken)
            .add_systems(Tick, smoulder.in_set(Dispatch(Food::PHASE)));
    });
    assert!(rig.shows("taken.freshness", 0.8).number("gas.heat_j") > 1.9e-5);
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Funds {
    coins: u64,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    coins: u64,
}

impl SimCommand for Grant {
    const NAME: &'static str = "grant";

    fn apply(self, world: &mut World) -> CommandResult {
        world.resource_mut::<Funds>().coins += self.coins;
        Ok(Reply::default())
    }
}

#[test]
fn users_add_sections_commands_and_readings_to_scenarios() {
    let text = "funds = { coins = 5 }
        event = [{ tick = 2, do = 'grant', coins = 7.0 }]
        expect = [{ tick = 3, value = 'funds.coins', equals = 12 }]";
    let set_up = |text: &str| {
        let mut app = App::new();
        add_station(app.add_plugins(SimLoopPlugins))
            .save_resource::<Funds>("test.funds")
            .add_command::<Grant>()
            .add_section("funds", |funds: Funds, world, _| {
                world.insert_resource(funds);
                Ok(())
            })
            .add_reading("funds", |world| Some(json!(world.get_resource::<Funds>()?)));
        let script = Scenario::parse("bank.toml", text).unwrap().set_up(app.world_mut());
        (app, script)
    };
    let (mut app, script) = set_up(text);
    let expectation = script.unwrap().expectations()[0].clone();
    app.run_ticks(2).unwrap();
    let unmet = expectation.check(app.world()).unwrap_err();
    assert_eq!(unmet.to_string(), "at tick 3, funds.coins is 5; expected 12");
    app.run_ticks(1).unwrap();
    assert_eq!(expectation.check(app.world()), Ok(()));

    let error = set_up(&text.replace("coins = 7", "coin = 7")).1.unwrap_err();
    assert_eq!(error.to_string(), "bank.toml:2: unknown key `coin`; did you mean `coins`?");
}

#[test]
fn a_field_named_like_a_built_in_key_is_refused() {
    #[derive(Component, Clone, Serialize, Deserialize)]
    #[require(Device = Device::new(1.0))]
    struct Lamp {
        #[serde(default)]
        priority: u8,
    }
    impl Thing for Lamp {
        const KIND: &'static str = "lamp";
        type Needs = ();
    }
    let mut rig = Rig::with(&row(".", ""), &|app| _ = app.add_thing::<Lamp>());
    let refusal = rig.world_mut().apply_command(commands::SpawnThing::new("lamp", [1, 1]));
    assert_eq!(
        refusal.unwrap_err().cause(),
        "`priority` is a built-in key, so Lamp must rename that field"
    );
}

#[test]
fn things_are_spawned_set_and_removed_from_rust() {
    let mut rig = Rig::new(&row(".", ""));
    let spawn = commands::SpawnThing::new("crew", [1, 1]).with("name", "a");
    let id = rig.world_mut().apply_command(spawn).unwrap().get("id").unwrap().clone();
    assert_eq!(id, json!(rig.get::<SimIds>().iter().last().unwrap().0));
    rig.world_mut().apply_command(commands::SetThing::new("a").with("health", 0.5)).unwrap();
    assert_eq!(
        rig.read("things.a"),
        json!({ "kind": "crew", "at": [1, 1, 0], "walking": false, "health": 0.5, "harmed_by": null })
    );
    rig.world_mut().apply_command(commands::RemoveThing::new("a")).unwrap();
    rig.world_mut().spawn((Name::new("b"), Place([1, 1].into()), Sensor::default()));
    assert_eq!((rig.read("things").get("a"), rig.read("b.registered")), (None, json!(false)));
}

#[test]
fn typed_commands_lose_no_amount() {
    let mut rig = Rig::new(&row(".", ""));
    let cable = commands::LayCable::new([1, 1], [1, 1]).with_rating_w(f64::NAN);
    assert_eq!(rig.world_mut().apply_command(cable).unwrap_err().path(), ["rating_w"]);
    let gas = commands::AddGas::new([1, 1], &[("o2", 5.0), ("o2", 1.0)]);
    rig.world_mut().apply_command(gas).unwrap();
    rig.shows("gas.added_moles", 6.0);
}

#[test]
fn the_ledger_holds_the_largest_heat() {
    let keys = "cable = [{ from = [1, 1], to = [2, 1] }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 1e30 },
            { kind = 'load', at = [1, 1], watts = 2e19 },
            { kind = 'load', at = [2, 1], watts = 2e19 },
        ]";
    let mut rig = Rig::new(&row("..", keys));
    let energy_j = rig.ticks(2).number("gas.energy_j");
    rig.shows("gas.heat_j", energy_j);
}
