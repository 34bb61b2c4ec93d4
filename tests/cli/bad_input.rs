//! Bad input gets the file, the line and the cause, and status 2.

use crate::folder::{Ended, Folder, ROOM};

/// Each is the third line of a scenario, with what its message must hold.
const BAD_LINES: &[(&str, &str)] = &[
    ("tiks = 3", "did you mean `ticks`"),
    ("ticks = -3", "negative"),
    ("ticks = 1.5", "whole number"),
    ("ticks = 'many'", "`ticks`"),
    ("seed = 1979-05-27", "date"),
    ("ticks = = 3", "s.toml:3:"),
    ("[thing]", "[[thing]]"),
    ("[event]", "[[event]]"),
    ("[expect]", "[[expect]]"),
    ("fill = { from = [1, 1] }", "[[fill]]"),
    ("fill = [{ from = [1, 1], to = [5, 1] }]", "[5, 1] is outside the map"),
    ("fill = [{ from = [1, 1], air = { mix = { c02 = 1 } } }]", "did you mean `"),
    ("fill = [{ from = [1, 1], air = { mix = { o2 = 0 } } }]", "some gas"),
    ("fill = [{ from = [1, 1], air = { pressure = 1 } }]", "did you mean `pressure_kpa`"),
    ("fill = [{ from = [1, 1], air = { temperature_k = 0 } }]", "above 0 K"),
    ("cable = [{ from = [1, 1], rating_w = -5 }]", "negative"),
    ("cable = [{ from = [1] }]", "[x, y] or [x, y, deck]"),
    ("pipe = [{ from = [1, 1, 1] }]", "outside the map"),
    ("pipe = [{ from = [1, 99999999999] }]", "out of range"),
    ("thing = [{ kind = 'batery', at = [1, 1] }]", "did you mean `battery`"),
    ("thing = [{ at = [1, 1] }]", "`kind` is missing"),
    ("thing = [{ kind = 'crew' }]", "`at` is missing"),
    ("thing = [{ kind = 'crew', at = [1, 3] }]", "outside the map"),
    ("thing = [{ kind = 'crew', at = [1, 1], count = 2 }]", "either `at` or `count`"),
    ("thing = [{ kind = 'load', at = [1, 1], wats = 1 }]", "did you mean `watts`"),
    ("thing = [{ kind = 'load', at = [1, 1], watts = nan }]", "not a finite number"),
    ("thing = [{ kind = 'load', at = [1, 1], watts = -inf }]", "not a finite number"),
    ("thing = [{ kind = 'load', at = [1, 1], watts = 1e31 }]", "limit of 1e30"),
    ("thing = [{ kind = 'solar', at = [1, 1], watts = 1, priority = 1 }]", "`priority`"),
    ("thing = [{ kind = 'pump', at = [1, 1], litres_per_s = 1 }]", "unknown key `at`"),
    ("thing = [{ kind = 'sensor', at = [1, 1], reads = 'pipes' }]", "did you mean `pipe`"),
    ("thing = [{ kind = 'scrubber', at = [1, 1], litres_per_s = 1, gases = ['co'] }]", "`co2`"),
    ("thing = [{ kind = 'battery', at = [1, 1], capacity_j = 1, charge_j = 2 }]", "capacity"),
    ("event = [{ do = 'ignite', at = [1, 1] }]", "`tick` is missing"),
    ("event = [{ tick = 1, at = [1, 1] }]", "`do`"),
    ("event = [{ tick = 1, do = 'ignight', at = [1, 1] }]", "`ignite`"),
    ("event = [{ tick = 1, do = 'set-tile', at = [1, 1], tile = '' }]", "`tile`"),
    ("event = [{ tick = 1, do = 'add-gas', at = [1, 1], moles = { O2 = -1 } }]", "negative"),
    ("event = [{ tick = 1, do = 'remove', name = 'nobody' }]", "unknown thing `nobody`"),
    ("expect = [{ tick = 1, value = 'gas.cell', equals = 3 }]", "did you mean `cells`"),
    ("expect = [{ tick = 1, value = 'gas.moles', equals = 3 }]", "table"),
    ("expect = [{ tick = 1, value = 'gas.cells' }]", "`equals`, `below` or `above`"),
    ("expect = [{ tick = 1, value = 'gas.cells', below = 3, within = 1 }]", "`within`"),
];

#[test]
fn a_bad_key_or_value_is_named_with_its_line() {
    for (line, cause) in BAD_LINES {
        Folder::with_room(&format!("# A comment.\n\n{line}"))
            .refuses(&["s.toml"], &["s.toml:3:", cause]);
    }
}

#[test]
fn the_line_is_that_of_the_key_in_the_right_table() {
    let thing =
        |name, more| format!("[[thing]]\nkind = 'crew'\nname = '{name}'\nat = [1, 1]\n{more}");
    Folder::with_room(&(thing("a", "") + &thing("a", "")))
        .refuses(&["s.toml"], &["s.toml:7:", "the name `a` is taken"]);
    Folder::with_room(&(thing("a", "") + &thing("b", "o2_mol_per_s = -1")))
        .refuses(&["s.toml"], &["s.toml:9:", "o2_mol_per_s", "negative"]);
    let set = "[[event]]\ntick = 1\ndo = 'set'\nname = 'a'\nhelth = 1";
    let folder = Folder::with_room(&thing("a", set));
    folder.refuses(&["s.toml"], &["s.toml:9:", "`health`"]);
    let verified = folder.simloop(&["verify", "s.toml"]);
    assert!(verified.status == Some(2) && verified.stderr.contains("s.toml:9:"));
}

#[test]
fn a_bad_station_is_named_with_its_line() {
    for (key, cause) in [
        ("repeat = [0, 1]", "at least 1"),
        ("repeat = [2]", "`repeat`"),
        ("day_s = 0", "above 0"),
        ("outside = { pressure_kpa = -1 }", "negative"),
        ("gases = []", "1 to 16 gases"),
    ] {
        Folder::new()
            .write("s.toml", format!("{ROOM}{key}"))
            .refuses(&["s.toml"], &["s.toml:7:", cause]);
    }
    for (scenario, words) in [
        ("[station]", &["s.toml:1:", "`map` or `layout`"]),
        ("[station]\nlayout = ''", &["s.toml:1:", "no cell"]),
        ("[station]\nmap = 'gone.txt'", &["s.toml:2:", "gone.txt"]),
        ("[station]\nlayout = '''\n###\n#x#\n'''", &["s.toml:4:", "'x' is no tile"]),
        ("[[thing]]\nkind = 'crew'\nat = [0, 0]", &["s.toml:3:", "no `[station]`"]),
    ] {
        Folder::new().write("s.toml", scenario).refuses(&["s.toml"], words);
    }
}

#[test]
fn a_bad_map_file_is_named_with_its_own_line() {
    let folder = Folder::new();
    folder.write("s.toml", "station = { map = ['a.txt', 'b.txt'] }").write("a.txt", "#");
    for (map, words) in [
        (&b"###\r\n#\t#"[..], ["b.txt:2:", "tab"]),
        ("###\n\n#\u{a0}#".as_bytes(), ["b.txt:3:", "\\u{a0}"]),
        (b"###\r#.#", ["b.txt:1:", "carriage return"]),
        (b"\xff\xfe#\0", ["b.txt", "UTF-8"]),
        (b"#\0.\0#\0", ["b.txt", "UTF-16"]),
    ] {
        folder.write("b.txt", map).refuses(&["s.toml"], &words);
    }
    folder.refuses(&["gone.toml"], &["gone.toml: "]);
    folder.write("s.toml", b"# caf\xe9").refuses(&["s.toml"], &["s.toml", "UTF-8"]);
    folder.write("s.toml", b"a\0=\x001\0").refuses(&["s.toml"], &["s.toml:1:", "UTF-16"]);
}

#[test]
fn the_box_has_trailing_blanks_and_blank_lines_but_no_row_for_a_final_newline() {
    let folder = Folder::new();
    let sensor_at = |at| {
        let thing = format!("thing = [{{ kind = 'sensor', at = {at} }}]");
        folder.write("s.toml", thing + "\nticks = 0\nstation = { map = 'm.txt' }")
    };
    folder.write("m.txt", ".  \n\n");
    assert_eq!(sensor_at("[2, 1]").report(&["s.toml"])["gas"]["cells"], 1);
    sensor_at("[3, 1]").refuses(&["s.toml"], &["outside the map"]);
    sensor_at("[2, 2]").refuses(&["s.toml"], &["outside the map"]);
}

/// Runs `ticks` of a scenario with a lamp, a battery and these events, one on each line from the third.
fn run_events(ticks: &str, events: &[&str]) -> Ended {
    let events: String = events.iter().map(|event| format!("{{ {event} }},\n")).collect();
    let things = "thing = [{ kind = 'load', name = 'lamp', at = [1, 1], watts = 9 }, \
        { kind = 'battery', name = 'cell', at = [1, 1], capacity_j = 9, charge_j = 9 }]";
    Folder::with_room(&format!("{things}\nevent = [\n{events}]"))
        .simloop(&["run", "s.toml", "--ticks", ticks])
}

const SPAWN_TANK: &str =
    "tick = 5, do = 'spawn', kind = 'tank', name = 'new', at = [1, 1], volume_l = 1";

#[test]
fn a_bad_key_in_a_set_event_is_found_on_reading_if_its_thing_is_known() {
    for (keys, cause) in [
        ("name = 'lamp', wats = 1", "did you mean `watts`"),
        ("name = 'lamp', open = true", "unknown key `open`"),
        ("name = 'lamp', watts = -1", "negative"),
        ("name = 'lamp', on = 'yes'", "`on`"),
        ("name = 'lamp', at = [9, 9]", "outside the map"),
        ("name = 'cell', charge_j = 10", "above the capacity"),
        ("name = 'new', watts = 1", "unknown key `watts`"),
        ("name = 'new', air = { mix = { oxygen = 1 } }", "unknown gas"),
    ] {
        // A run that ends before the event is only warned. One that would reach it doesn't begin.
        for (ticks, wanted) in [("2", 0), ("901", 2)] {
            let Ended { status, stdout, stderr } =
                run_events(ticks, &[&format!("tick = 900, do = 'set', {keys}"), SPAWN_TANK]);
            assert!(stderr.contains("s.toml:3:") && stderr.contains(cause), "{keys}: {stderr}");
            assert_eq!((status, stdout.is_empty()), (Some(wanted), wanted == 2), "{keys}");
        }
    }
}

#[test]
fn a_set_event_that_may_be_right_when_it_falls_due_is_taken() {
    for events in [
        &["tick = 1, do = 'set', name = 'stranger', anything = 1"][..],
        &["tick = 9, do = 'set', name = 'cell', capacity_j = 1"],
        &[
            "tick = 9, do = 'set', name = 'cell', charge_j = 20",
            "tick = 8, do = 'set', name = 'cell', capacity_j = 20",
        ],
        &[
            "tick = 6, do = 'set', name = 'lamp', volume_l = 2",
            "tick = 5, do = 'remove', name = 'lamp'",
            &SPAWN_TANK.replace("new", "lamp"),
            "tick = 4, do = 'set', name = 'lamp', watts = 2",
        ],
    ] {
        let ended = run_events("0", events);
        assert!(ended.status == Some(0) && !ended.stderr.contains("s.toml"), "{ended:?}");
    }
}

#[test]
fn an_empty_scenario_says_so_above_its_summary_and_in_the_log() {
    let folder = Folder::new();
    for text in ["", "\u{feff}\r\n# To do.\n", "seed = 3\nticks = 2"] {
        let Ended { status, stdout, stderr } =
            folder.write("s.toml", text).simloop(&["run", "s.toml"]);
        assert!(status == Some(0) && stdout.starts_with("s.toml is empty"), "{stdout}");
        assert!(stderr.contains("s.toml is empty") && stderr.contains("`station`"), "{stderr}");
    }
    let Ended { stdout, stderr, .. } = Folder::with_room("").simloop(&["run", "s.toml"]);
    assert!(!(stdout + &stderr).contains("empty"));
}
