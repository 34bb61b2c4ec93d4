//! Files as people really save them give the same hash as clean ones.

use crate::folder::Folder;

const MAP: &str = " ####\n##..#\n#..D##\n######\n";

const SCENARIO: &str = r#"cable = [{ from = [1, 2], to = [2, 2], rating_w = 1000.0 }]
fill = [{ from = [2, 1], air = { mix = { co2 = 1000.0, o2 = 7, n2 = 0.1 } } }]
thing = [
  { kind = "generator", name = "電源", at = [1, 2], watts = 1000.0 },
  { kind = "scrubber", at = [2, 2], litres_per_s = 1000.0, gases = ["co2"] },
  { kind = "tank", name = "бак", at = [2, 2], volume_l = 1e18 },
]
event = [
  { tick = 3, do = "add-gas", at = [2, 1], moles = { o2 = 1000.0, co2 = 0.3, n2 = 0.1 } },
  { tick = 3, do = "spawn", kind = "scrubber", at = [2, 1], litres_per_s = 1, gases = ["o2"] },
  { tick = 3, do = "set", name = "бак", volume_l = 1e18, air = { mix = { o2 = 1 } } },
]
expect = [{ tick = 4, value = "gas.moles.o2", above = 1000.0 }]

[station]
map = ["my decks/lower deck.txt"]
"#;

/// The hashes while the events wait, and after them.
fn hashes(scenario: &str, map: &str) -> [serde_json::Value; 2] {
    let folder = Folder::new();
    folder.write("a folder/s.toml", scenario).write("a folder/my decks/lower deck.txt", map);
    ["2", "5"].map(|ticks| folder.report(&["a folder/s.toml", "--ticks", ticks])["hash"].clone())
}

fn inline() -> String {
    SCENARIO
        .replace(r#"map = ["my decks/lower deck.txt"]"#, &format!("layout = \"\"\"\n{MAP}\"\"\""))
}

#[test]
fn line_ends_marks_and_blanks_change_nothing() {
    let clean = hashes(SCENARIO, MAP);
    let habits: [fn(&str) -> String; 6] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| text.replace('\n', "   \n"),
        |text| format!("{text}\n  \n\n"),
    ];
    for (index, habit) in habits.into_iter().enumerate() {
        assert_eq!(hashes(&habit(SCENARIO), &habit(MAP)), clean, "habit {index}");
        assert_eq!(hashes(&habit(&inline()), ""), clean, "habit {index}, with `layout`");
    }
}

#[test]
fn the_spelling_of_gases_numbers_and_positions_changes_nothing() {
    let clean = hashes(SCENARIO, MAP);
    for (old, new) in [
        ("o2", "O2"),
        ("1000.0", "1000"),
        ("1e18", "1_000_000_000_000_000_000"),
        ("[2, 1]", "[2.0, 1, 0]"),
        ("tick = 3, do = \"add-gas\"", "do = 'add-gas', tick = 3.0"),
        ("co2 = 0.3, n2 = 0.1", "N2 = 0.1, co2 = 0.3"),
    ] {
        assert_eq!(hashes(&SCENARIO.replace(old, new), MAP), clean, "`{new}` for `{old}`");
    }
    assert_ne!(hashes(&SCENARIO.replace("0.3", "0.4"), MAP)[0], clean[0]);
}

#[test]
fn a_whole_number_of_any_size_may_be_written_as_a_float() {
    let hash = |seed: &str| {
        Folder::with_room(&format!("seed = {seed}\nticks = 0")).report(&["s.toml"])["hash"].clone()
    };
    assert_eq!(hash("1e18"), hash("1_000_000_000_000_000_000"));
    let largest =
        Folder::with_room("ticks = 0").report(&["s.toml", "--seed", "10000000000000000000"]);
    assert_eq!(hash("1e19"), largest["hash"]);
    for (keys, cause) in [
        ("seed = 1e20", "out of range"),
        ("seed = 1e300", "out of range"),
        ("thing = [{ kind = 'crew', count = 1e18 }]", "32768"),
        ("thing = [{ kind = 'crew', at = [1, -1e18] }]", "out of range"),
    ] {
        Folder::with_room(keys).refuses(&["s.toml"], &["s.toml:1:", cause]);
    }
}
