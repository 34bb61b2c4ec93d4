//! Snapshots by reflection, over HTTP and through files.

use std::fs;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde_json::{Value, json};

use crate::client::eventually;
use crate::farm::{Crop, Farm, Soil};
use crate::program::Served;

fn sow(app: &mut App) {
    let soil =
        Soil::Clay { wet: Some(f64::NAN), minerals: [("iron".to_owned(), vec![1, 2])].into() };
    app.world_mut().spawn((Name::new("rye"), Crop { column: 3, height_m: 0.1, soil }));
    app.world_mut().spawn_batch((0..200).map(|column| Crop { column, ..Crop::default() }));
}

#[test]
fn a_games_own_types_are_shown_also_while_paused() {
    let farm = Farm::with(|_| (), sow);
    farm.http.order("pause");
    let snapshot =
        farm.http.inspect(json!({ "types": ["Crop", "server::farm::Barn"], "limit": 2 })).json();
    let soil = json!({ "Clay": { "wet": "NaN", "minerals": { "iron": [1, 2] } } });
    let (rye, bare) = (
        json!({ "column": 3, "height_m": 0.1, "soil": soil }),
        json!({ "column": 0, "height_m": 0.0, "soil": "Loam" }),
    );
    let expected = json!([
        { "id": 1, "name": "rye", "components": { "Crop": rye } },
        { "id": 2, "name": null, "components": { "Crop": bare } },
    ]);
    assert_eq!(snapshot["entities"], expected);
    assert_eq!(snapshot["resources"], json!({ "Barn": { "sacks": snapshot["tick"] } }));
    assert_eq!((&snapshot["matched"], &snapshot["truncated"]), (&json!(201), &json!(true)));

    let everything = farm.http.inspect(json!({})).json();
    assert_eq!(everything["entities"].as_array().unwrap().len(), 100);
    assert_eq!(everything["resources"]["SimClock"]["steps_per_tick"], 30);
}

#[test]
fn a_reference_is_shown_as_its_id() {
    #[derive(Resource, Reflect)]
    #[reflect(Resource)]
    struct Prize(Option<Entity>);
    let farm = Farm::with(
        |_| (),
        |app| {
            let crop = app.register_type::<Prize>().world_mut().spawn(Crop::default()).id();
            app.insert_resource(Prize(Some(crop)));
        },
    );
    assert_eq!(farm.http.inspect(json!({ "types": ["Prize"] })).json()["resources"]["Prize"], 1);
}

#[test]
fn fields_depth_and_ids_narrow_a_snapshot() {
    let farm = Farm::with(|_| (), sow);
    let first = |request| farm.http.inspect(request).json()["entities"][0]["components"].clone();
    assert_eq!(first(json!({ "fields": ["column"] })), json!({ "Crop": { "column": 3 } }));
    assert_eq!(
        first(json!({ "fields": ["column"], "ids": [9] })),
        json!({ "Crop": { "column": 7 } })
    );
    let shallow = first(json!({ "types": ["Crop"], "max_depth": 1 }));
    assert_eq!(shallow["Crop"], json!({ "column": 3, "height_m": 0.1, "soil": "<Soil>" }));
}

#[test]
fn a_huge_value_is_cut_and_the_snapshot_says_so() {
    #[derive(Resource, Reflect)]
    struct Silo(Vec<Vec<u8>>);
    let farm = Farm::with(
        |_| (),
        |app| _ = app.register_type::<Silo>().insert_resource(Silo(vec![vec![0; 2000]; 2000])),
    );
    let answer = farm.http.inspect(json!({ "types": ["Silo"], "max_depth": 1000, "limit": 1e9 }));
    assert_eq!(answer.json()["truncated"], true);
    assert!(answer.body.len() < 1 << 20);
}

#[test]
fn what_is_unknown_is_refused_with_the_nearest() {
    #[derive(Component, Reflect)]
    #[reflect(Component)]
    struct Barn;
    let farm = Farm::with(|_| (), |app| _ = app.register_type::<Barn>());
    let refused = |request, words| farm.http.inspect(request).refused(400, words);
    refused(json!({ "types": ["Corp"] }), "unknown type `Corp`; did you mean `Crop`?");
    refused(json!({ "max_dept": 2 }), "did you mean `max_depth`?");
    refused(json!({ "types": ["Crop"], "fields": ["hieght_m"] }), "did you mean `height_m`?");
    refused(json!({ "types": ["Barn"] }), "could be `server::farm::Barn` or ");
    refused(json!({ "types": ["Levers"] }), "needs `#[derive(Reflect)]`");
    refused(json!({ "limit": -1 }), "negative");
}

#[test]
fn a_dropped_request_gets_a_snapshot_once_it_is_whole() {
    let server = Served::empty(&["--requests", "inbox", "--paused"]);
    let put = |name: &str, text: &str| fs::write(server.path("inbox").join(name), text).unwrap();
    let answer = |name: &str| {
        let text = fs::read(server.path("inbox").join(format!("{name}.snapshot.json"))).ok()?;
        Some(serde_json::from_slice::<Value>(&text).unwrap())
    };
    put("half.json", r#"{"types": ["SimCl"#);
    put("empty.json", "");
    put("broken.json", "{]");
    assert!(eventually(|| answer("broken"))["error"].as_str().unwrap().contains("not JSON"));
    // This one is found by a later look than the others.
    put("wrong.json", r#"{"types": ["SimClok"]}"#);
    assert!(eventually(|| answer("wrong"))["error"].as_str().unwrap().contains("`SimClock`"));
    assert_eq!((answer("half"), answer("empty")), (None, None));

    let whole = "\u{feff}{\"types\": [\"SimClock\"]}\r\n";
    put("half.json", whole);
    put("wrong.json", whole);
    assert_eq!(eventually(|| answer("half"))["resources"]["SimClock"]["frame_index"], 1024);
    eventually(|| answer("wrong").filter(|it| it["frame"] == 1024));
    assert_eq!(fs::read_to_string(server.path("inbox/half.json")).unwrap(), whole);
    assert_eq!(answer("broken.snapshot"), None);
}
