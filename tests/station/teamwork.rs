//! Finding things, and things that read and change each other in their turns.

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;
use bevy_simloop::prelude::*;
use bevy_simloop::station::commands::{RemoveThing, SetThing};
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::{Rig, deck, row};

#[test]
fn things_in_a_cell_or_a_room_are_those_that_a_scan_finds() {
    let long = ".".repeat(20);
    let rows =
        [&*"#".repeat(26), &format!("#{long}O...#"), &format!("#{long}#.h.#"), &"#".repeat(26)];
    let mut rig = Rig::new(&deck(&rows, "thing = [{ kind = 'crew', count = 30, wander = true }]"));
    let mut random = Random::new(3).stream("test").clone();
    for round in 0..120 {
        let world = rig.ticks(1).world_mut();
        let all: Vec<_> = world.resource::<SimIds>().iter().map(|(_, thing)| thing).collect();
        let one = all[random.below(all.len() as u64) as usize];
        let at = Pos::new(random.below(26) as i32, 1 + random.below(2) as i32, 0);
        match random.below(6) {
            0 => _ = world.despawn(one),
            1 => _ = world.entity_mut(one).insert(Place(at)),
            2 => _ = world.entity_mut(one).insert(Disabled),
            3 => _ = world.entity_mut(one).remove::<Disabled>(),
            _ => _ = world.spawn_thing(at, Sensor::default()).unwrap(),
        }
        let mut scan = |is_in: &dyn Fn(Pos) -> bool| {
            let mut query = world.query::<(&SimId, Entity, &Place)>();
            let mut found: Vec<_> = query.iter(world).filter(|it| is_in(it.2.0)).collect();
            found.sort_by_key(|it| *it.0);
            Vec::from_iter(found.iter().map(|it| it.1))
        };
        let (here, door) = (scan(&|pos| pos == at), scan(&|pos| pos == Pos::new(21, 1, 0)));
        let (west, east) =
            (scan(&|pos| (1..21).contains(&pos.x)), scan(&|pos| (22..25).contains(&pos.x)));
        assert_eq!(world.things_at(at), here, "round {round}");
        assert_eq!(
            [[18, 2], [21, 1], [0, 1]].map(|at| world.things_in_room(at)),
            [west, door, vec![]]
        );
        let find = |things: ThingFinder, air: Res<Atmosphere>| things.in_room(&air, [23, 2]);
        assert_eq!(world.run_system_once(find).unwrap(), east, "round {round}");
        if round % 40 == 39 {
            bevy_simloop::Snapshot::capture(world).unwrap().restore(world).unwrap();
        }
    }
}

#[test]
fn a_thing_with_no_name_is_set_walked_and_removed_by_its_id() {
    let mut rig = Rig::new(&row("...", "thing = [{ kind = 'crew', name = 'other', at = [1, 1] }]"));
    let reply =
        rig.world_mut().apply_command(json!({ "do": "spawn", "kind": "crew", "at": [1, 1] }));
    let id: SimId = serde_json::from_value(reply.unwrap().get("id").unwrap().clone()).unwrap();
    let thing = rig.world().thing_with_id(id).unwrap();
    rig.world_mut().apply_command(SetThing::by_id(id).with("recovery_s", 7)).unwrap();
    rig.send(json!({ "do": "walk", "id": id, "to": [3, 1] })).ticks(12);
    assert_eq!(rig.world().get::<Crew>(thing).unwrap().recovery_s, 7.0);
    assert_eq!(rig.world().things_at([3, 1]), [thing]);

    rig.send(json!({ "do": "remove", "name": "other", "id": id }));
    assert_eq!(
        (rig.world().thing_named("other"), rig.world().thing_with_id(id)),
        (None, Some(thing))
    );
    rig.world_mut().apply_command(RemoveThing::by_id(id)).unwrap();
    assert_eq!(rig.world().thing_with_id(id), None);
}

/// Takes the number of the one in the cell to its west.
#[derive(Component, Serialize, Deserialize, Clone)]
struct Relay {
    number: u32,
}

impl Thing for Relay {
    const KIND: &'static str = "relay";
    const BATCH: usize = 2;
    type Needs = Others<'static, Relay>;

    fn tick(&mut self, relays: Others<Relay>, turn: &mut Turn) {
        assert_eq!(relays.with_id(turn.id()).unwrap().number, self.number);
        let west = relays.at(turn.pos().offset(-1, 0, 0).unwrap()).next();
        self.number = west.map_or(0, |west| west.number);
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "number": self.number })
    }
}

#[test]
fn things_see_each_other_as_they_were_when_the_phase_began() {
    for threads in [1, 3] {
        let mut rig = Rig::with(&row(&".".repeat(30), ""), &|app| {
            app.insert_resource(Pool::new(threads)).add_thing::<Relay>();
        });
        for x in 1..=30 {
            let name = format!("r{x}");
            rig.send(
                json!({ "do": "spawn", "kind": "relay", "name": name, "at": [x, 1], "number": x }),
            );
        }
        rig.ticks(4).shows("r30.number", 26.0).shows("r5.number", 1.0).shows("r4.number", 0.0);
        rig.send(json!({ "do": "remove", "name": "r10" }));
        rig.send(json!({ "do": "set", "name": "r30", "at": [20, 1] }));
        rig.ticks(1).shows("r11.number", 0.0).shows("r30.number", 15.0).shows("r21.number", 16.0);
        rig.send(json!({ "do": "set", "name": "r29", "at": [10, 1] }));
        rig.ticks(1).shows("r11.number", 24.0);
    }
}

/// While the sensor reads low, it shuts the door, and calls those in its room to its cell.
#[derive(Component, Serialize, Deserialize, Clone)]
struct Alarm {
    key: String,
}

impl Thing for Alarm {
    const KIND: &'static str = "alarm";
    type Needs = (Others<'static, Sensor>, Others<'static, Device>, Others<'static, Crew>);

    fn tick(
        &mut self,
        (sensors, devices, crew): (Others<Sensor>, Others<Device>, Others<Crew>),
        turn: &mut Turn,
    ) {
        let is_low = sensors.named("pipe").unwrap().pressure_kpa(turn) < 50.0;
        turn.switch_other(devices.named("siren").unwrap().id(), is_low);
        turn.set_door(Pos::new(4, 1, 0), !is_low);
        turn.lock_door(Pos::new(4, 1, 0), is_low);
        if is_low {
            turn.set_other(SetThing::new("siren").with(&self.key, 7));
            for member in crew.in_room(turn.atmosphere(), turn.pos()) {
                turn.send(member.id(), turn.pos());
            }
        }
    }
}

#[test]
fn a_thing_reads_a_sensor_and_changes_things_and_doors() {
    let keys = "pipe = [{ from = [5, 1] }]
        cable = [{ from = [1, 1] }]
        thing = [
            { kind = 'alarm', name = 'alarm', at = [1, 1], key = 'watts' },
            { kind = 'load', name = 'siren', at = [1, 1], watts = 1 },
            { kind = 'generator', at = [1, 1], watts = 10 },
            { kind = 'sensor', name = 'pipe', at = [5, 1], reads = 'pipe' },
            { kind = 'tank', name = 'tank', at = [5, 1], volume_l = 1000, air = {} },
            { kind = 'crew', name = 'near', at = [3, 1] },
            { kind = 'crew', name = 'far', at = [5, 1] },
        ]";
    let door = Pos::new(4, 1, 0);
    let mut rig = Rig::with(&row("...D.", keys), &|app: &mut App| _ = app.add_thing::<Alarm>());
    rig.ticks(3).shows("siren.received_w", 0.0);
    assert_eq!(rig.get::<Atmosphere>().tile(door), Tile::OpenDoor);

    rig.send(json!({ "do": "remove", "name": "tank" })).ticks(12);
    assert!(rig.number("pipe.pressure_kpa") > 50.0, "the pipe keeps its share");
    rig.send(json!({ "do": "cut-pipe", "at": [5, 1] })).ticks(12).shows("siren.received_w", 7.0);
    assert_eq!(rig.get::<Atmosphere>().tile(door), Tile::ShutDoor);
    assert!(rig.get::<Walkways>().is_locked(door));
    assert_eq!([rig.read("near.at"), rig.read("far.at")], [json!([1, 1, 0]), json!([5, 1, 0])]);

    rig.send(json!({ "do": "set", "name": "alarm", "key": "wats" })).ticks(2);
    let fault = rig.read("faults.0");
    assert!(
        fault["who"] == "alarm" && fault["count"] == 2 && fault["quarantined"] == false,
        "{fault}"
    );
}

/// A game's kind from before crew could walk, with keys that are now also the station's.
#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Crew)]
struct Scout {
    id: u32,
    wander: String,
    recovery_s: String,
}

impl Thing for Scout {
    const KIND: &'static str = "scout";
    type Needs = ();

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "at": format!("{} {} {}", self.id, self.wander, self.recovery_s) })
    }
}

#[test]
fn a_games_own_keys_and_readings_win() {
    let keys = "[[thing]]\nkind = 'scout'\nname = 's'\nat = [1, 1]\nid = 1\nwander = 'far'\nrecovery_s = 'slow'";
    let mut rig = Rig::with(&row("..", keys), &|app| _ = app.add_thing::<Scout>());
    rig.send(json!({ "do": "set", "name": "s", "id": 9, "wander": "near" })).ticks(5);
    assert_eq!(rig.read("s.at"), "9 near slow");
    rig.says("s.walking", false);
}

#[test]
fn a_question_while_a_thing_is_being_enabled_does_not_lose_it() {
    let mut rig = Rig::new(&row(".", "thing = [{ kind = 'sensor', name = 's', at = [1, 1] }]"));
    let sensor = rig.entity("s");
    // An entity's own observers run after the global ones.
    let ask = |_: On<Remove<Disabled>>, things: ThingFinder| assert_eq!(things.at([1, 1]), []);
    rig.world_mut().entity_mut(sensor).insert(Disabled).observe(ask).remove::<Disabled>();
    assert_eq!(rig.world().things_at([1, 1]), [sensor]);
}
