//! `simloop diff`: its exit status, its lines and its JSON.

use serde_json::{Value, json};

use crate::folder::Folder;

/// A folder with `a` and `b`, the saves of two scenarios.
fn saves_of(scenarios: [&str; 2]) -> Folder {
    let folder = Folder::new();
    for (keys, save) in scenarios.into_iter().zip(["a", "b"]) {
        folder.write("s.toml", keys).report(&["s.toml", "--ticks", "1", "--save", save]);
    }
    folder
}

fn room(keys: &str) -> String {
    format!("{keys}\n{}", crate::folder::ROOM)
}

#[test]
fn it_names_the_thing_the_field_and_both_values() {
    let lamp = |watts| {
        room(&format!("thing = [{{ kind = 'load', name = 'lamp', at = [1, 1], watts = {watts} }}]"))
    };
    let folder = saves_of([&lamp(60), &lamp(75)]);
    let ended = folder.simloop(&["diff", "a", "b"]);
    assert_eq!(ended.status, Some(1));
    assert!(
        ended.stdout.contains("station.device: 1 difference\n  #1 \"lamp\" watts: 60.0 -> 75.0\n"),
        "{ended:?}"
    );

    let report: Value =
        serde_json::from_str(&folder.simloop(&["diff", "a", "b", "--json"]).stdout).unwrap();
    let change = json!({ "entity": 1, "name": "lamp", "field": "watts", "a": 60.0, "b": 75.0 });
    assert_eq!(report["equal"], false);
    assert_eq!(
        report["parts"][0],
        json!({ "part": "station.device", "count": 1, "changes": [change] })
    );
}

#[test]
fn states_with_one_hash_are_equal() {
    let folder = saves_of([&room("ticks = 5"), &room("ticks = 9")]);
    let ended = folder.simloop(&["diff", "a", "b"]);
    let expected = "the states are equal\ndiffers, but no step reads it: simloop.last_tick\n";
    assert_eq!((ended.status, &ended.stdout[..]), (Some(0), expected));
}

#[test]
fn many_cells_take_few_lines() {
    let at = |kpa| {
        let cabins = "[station]\nlayout = '''\n###\n#.#\n###'''\nrepeat = [40, 40]";
        format!("{cabins}\nair = {{ pressure_kpa = {kpa} }}")
    };
    let folder = saves_of([&at(100), &at(90)]);
    let text = folder.simloop(&["diff", "a", "b", "--limit", "2"]).stdout;
    assert!(text.lines().count() == 4 && text.contains("cell [1, "), "{text}");
}

#[cfg(feature = "city")]
#[test]
fn it_names_a_street() {
    let map = "type octile\nheight 2\nwidth 3\nmap\n...\n";
    let folder = Folder::new();
    for (row, save) in [("...", "a"), ("..@", "b")] {
        folder
            .write("m.map", format!("{map}{row}\n"))
            .write("s.toml", "city = { map = 'm.map', agents = 0 }");
        folder.report(&["s.toml", "--steps", "0", "--save", save]);
    }
    let text = folder.simloop(&["diff", "a", "b"]).stdout;
    assert!(text.contains("cell [2, 1, 0] open: true -> false"), "{text}");
}

#[test]
fn a_file_that_is_no_save_is_named() {
    let folder = saves_of([&room(""), &room("")]);
    folder.write("cut", &folder.read("a")[..40]);
    for (file, cause) in [("s.toml", "not a simloop save"), ("cut", "cut off"), ("none", "none")] {
        let ended = folder.simloop(&["diff", "a", file]);
        assert!(ended.status == Some(2) && ended.stderr.contains(cause), "{ended:?}");
    }
}
