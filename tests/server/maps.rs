//! Maps as the dashboard gets them.

use bevy_simloop::scenario::ScenarioAppExt;
use serde_json::{Value, json};

use crate::farm::{Farm, Field};
use crate::program::Served;

/// The head, and the bytes after it.
fn fetch(farm: &Farm, query: &str) -> (Value, Vec<u8>) {
    let packed = farm.http.get(&format!("/api/map?view=field{query}")).body;
    let bytes = miniz_oxide::inflate::decompress_to_vec_zlib(&packed).unwrap();
    let end = bytes.iter().position(|&it| it == b'\n').unwrap();
    (serde_json::from_slice(&bytes[..end]).unwrap(), bytes[end + 1..].to_vec())
}

#[test]
fn a_layer_travels_as_ground_levels_and_marks() {
    let farm = Farm::with(|_| (), |app| _ = app.add_map_view(Field(2)));
    farm.plant("rye", 1);
    let views = farm.http.get("/api/maps").json();
    assert_eq!(views[0]["bounds"], json!({ "min": [-1, 0, 0], "max": [2, 1, 0] }));

    let (head, bytes) = fetch(&farm, "");
    assert_eq!((&head["range"], &head["kinds"]), (&json!([0.0, 2.0]), &json!(["crop"])));
    assert_eq!(bytes[..8], [0, 1, 1, 1, 0, 2, 2, 2]);
    assert_eq!(bytes[8..16], [255, 0, 127, 254, 255, 255, 255, 255]);
    assert_eq!(bytes[16..], [2, 0, 0, 0, 0]);

    let (head, bytes) = fetch(&farm, "&left=1&right=99&top=-5&bottom=0");
    assert_eq!((&head["left"], &head["width"], &head["height"]), (&json!(1), &json!(2), &json!(1)));
    assert_eq!(bytes, [1, 1, 127, 254, 0, 0, 0, 0, 0]);
}

#[test]
fn a_huge_map_is_thinned_out() {
    let farm = Farm::with(|_| (), |app| _ = app.add_map_view(Field(999_998)));
    let (head, bytes) = fetch(&farm, "");
    assert_eq!((&head["step"], bytes.len()), (&json!(2), 2 * 500_000));
}

#[test]
fn a_cell_offers_commands_and_shows_its_entities() {
    let farm = Farm::with(|_| (), |app| _ = app.add_map_view(Field(2)));
    let cell = || farm.http.get("/api/cell?view=field&x=2&y=0").json();
    assert_eq!(cell()["entities"], json!([]));
    farm.http.command(cell()["actions"][0]["command"].clone()).json();
    assert_eq!(cell()["entities"][0]["components"]["Crop"]["column"], 2);

    farm.http.get("/api/cell?view=field&x=3&y=0").refused(400, "outside the map");
    farm.http.get("/api/cell?view=field&x=a&y=0").refused(400, "x");
    farm.http.get("/api/map?view=feild").refused(400, "did you mean `field`");
    farm.http.get("/api/map?view=field&layer=slop").refused(400, "did you mean `slope`");
    farm.http.get("/api/map?view=field&deck=1").refused(400, "outside the map");
}

#[test]
fn a_range_with_an_outlier_is_bent_only_for_a_reader_that_asks() {
    let farm = Farm::with(|_| (), |app| _ = app.add_map_view(Field(1000)));
    let level_of_one = |query| {
        let (head, bytes) = fetch(&farm, &format!("&left=1&right=1&bottom=0{query}"));
        (head["knee"].as_f64().map(|knee| knee as f32), bytes[1])
    };
    assert_eq!(level_of_one(""), (None, 0));
    // That is 254 × ln(1 + 1 / 0.01) / ln(1 + 1000 / 0.01).
    assert_eq!(level_of_one("&bend=true"), (Some(0.01), 102));
}

#[test]
fn a_search_ranks_names_and_a_cell_shows_the_one_that_was_found_first() {
    let names = ["old Pump", "pump 2", "Pump", "pump", "valve"];
    let things = names.map(|name| format!("{{ kind = 'sensor', name = '{name}', at = [1, 0] }}"));
    let scenario = format!("thing = [{}]\nstation.layout = '..'", things.join(","));
    let server = Served::start(&scenario, &["--paused"]);
    let answer = server.http.get("/api/search?name=pump&limit=3").json();
    let found = answer["found"].as_array().unwrap();
    assert_eq!(found.iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["pump", "Pump", "pump 2"]);
    assert_eq!((&answer["matched"], &found[0]["at"]), (&json!(4), &json!([1, 0, 0])));
    server.http.get("/api/search").refused(400, "name");

    let query = format!("/api/cell?view=station&x=1&y=0&limit=2&first={}", found[0]["id"]);
    let cell = server.http.get(&query).json();
    let first = &cell["entities"][0];
    assert_eq!((&first["label"], &cell["more_entities"]), (&json!("pump"), &json!(3)));
    assert_eq!(first["readings"], server.http.status()["things"]["pump"]);
    assert_eq!(first["components"]["Name"], "pump");
}
