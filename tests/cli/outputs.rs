//! The summary, the JSON report, the CSV file and the picture.

use crate::folder::Folder;

const THINGS: &str = "ticks = 3
    cable = [{ from = [1, 1] }]
    thing = [
        { kind = 'generator', name = 'g', at = [1, 1], watts = 50 },
        { kind = 'sensor', name = 's', at = [1, 1] },
        { kind = 'crew', at = [1, 1] },
    ]
    event = [
        { tick = 1, do = 'spawn', kind = 'load', name = '=a,\"b', at = [1, 1], watts = 20 },
        { tick = 2, do = 'remove', name = 'g' },
    ]";

#[test]
fn the_report_has_every_documented_key() {
    let report = Folder::with_room(THINGS).report(&["s.toml"]);
    for (part, keys) in [
        ("", "frame tick threads wall_seconds steps_per_second"),
        ("/gas", "cells zones awake_cells min_pressure_kpa max_pressure_kpa total_moles energy_j"),
        ("/gas", "vented_moles vented_energy_j added_moles added_energy_j heat_j reaction_j"),
        ("/gas/moles", "n2 o2 co2 ch4 h2 h2o n2o pollutant"),
        ("/power", "networks generated_j consumed_j stored_j lost_j"),
        ("/things/s", "pressure_kpa temperature_k total_moles moles/n2o"),
    ] {
        for path in keys.split(' ').map(|key| format!("{part}/{key}")) {
            assert!(report.pointer(&path).is_some_and(|it| it.is_number()), "{path}");
        }
    }
    assert!(
        report["hash"].is_string() && report["simd"].is_string() && report["faults"].is_array()
    );
    assert_eq!(report["things"].as_object().unwrap().len(), 2);
    assert!(report.get("city").is_none());

    let bare = Folder::new().write("s.toml", "").report(&["s.toml"]);
    assert!(["gas", "power", "things"].iter().all(|key| bare.get(key).is_none()), "{bare}");
}

#[test]
fn the_summary_goes_to_standard_output_and_the_log_to_standard_error() {
    let folder = Folder::with_room(THINGS);
    let (ended, report) = (folder.simloop(&["run", "s.toml"]), folder.report(&["s.toml"]));
    for words in ["90 steps in", "ticks a second", "cells 3", report["hash"].as_str().unwrap()] {
        assert!(ended.stdout.contains(words), "no `{words}` in {}", ended.stdout);
    }
    assert!(ended.stderr.contains("managers loaded") && !ended.stdout.contains("managers"));
    assert_eq!(folder.simloop(&["run", "s.toml", "--log", "off"]).stderr, "");
}

#[test]
fn the_csv_has_a_row_for_each_tick_and_blanks_while_a_thing_is_not_there() {
    let folder = Folder::with_room(THINGS);
    let report = folder.report(&["s.toml", "--csv", "out.csv"]);
    let mut table = csv::Reader::from_path(folder.path("out.csv")).unwrap();
    let header = table.headers().unwrap().clone();
    let rows: Vec<_> = table.records().map(Result::unwrap).collect();
    let column = |name| {
        let index = header.iter().position(|it| it == name).unwrap();
        rows.iter().map(|row| &row[index]).collect::<Vec<_>>()
    };
    assert_eq!(column("tick"), ["1", "2", "3"]);
    assert_eq!(column("time_s"), ["0.5", "1", "1.5"]);
    assert_eq!(column("things.g.output_w"), ["0.0", "20.0", ""]);
    assert_eq!(column("things.=a,\"b.powered"), ["", "true", "false"]);
    assert_eq!(column("things.s.moles.co2")[2], report["things"]["s"]["moles"]["co2"].to_string());
}

#[test]
fn the_picture_colours_each_cell_by_its_pressure() {
    let folder = Folder::new();
    let scenario = "fill = [{ from = [3, 0], air = { pressure_kpa = 0 } }]
        station = { layout = '#.#.#.#' }";
    folder.write("s.toml", scenario).report(&["s.toml", "--ticks", "0", "--png", "out.png"]);
    let decoder = png::Decoder::new(std::io::Cursor::new(folder.read("out.png")));
    let mut reader = decoder.read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let row_bytes = reader.next_frame(&mut pixels).unwrap().line_size;
    // Cells are 32 pixels wide, inside a margin of 12.
    let [wall, full, empty, also_full] =
        [0, 1, 3, 5].map(|x| &pixels[28 * row_bytes + (28 + 32 * x) * 3..][..3]);
    assert!(full == also_full && full != wall && empty != wall && full[1] > empty[1]);
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let folder = Folder::with_room(THINGS);
    folder.report(&["s.toml", "--save", "old"]);
    let before = [folder.read("s.toml"), folder.read("old")];
    folder.refuses(&["s.toml", "--save", "./s.toml"], &["s.toml", "overwritten"]);
    folder.refuses(&["--load", "old", "--csv", "old"], &["old", "overwritten"]);
    folder.refuses(&["s.toml", "--csv", "new", "--png", "./new"], &["new", "overwritten"]);
    folder.refuses(&["s.toml", "--png", "no/new"], &["no/new", "folder"]);
    assert_eq!([folder.read("s.toml"), folder.read("old")], before);
    assert!(!folder.path("new").exists());
}

#[test]
fn an_earlier_csv_file_outlives_a_run_that_is_refused_and_is_replaced_whole_by_the_next() {
    let folder = Folder::with_room(THINGS);
    folder.report(&["s.toml", "--ticks", "1", "--csv", "short"]);
    folder.report(&["s.toml", "--ticks", "9", "--csv", "log"]);
    let long = folder.read("log");
    folder.refuses(&["--replay", "s.toml", "--csv", "log"], &["s.toml"]);
    assert_eq!(folder.read("log"), long);
    folder.report(&["s.toml", "--ticks", "1", "--csv", "log"]);
    assert_eq!(folder.read("log"), folder.read("short"));
}

#[cfg(unix)]
#[test]
fn no_output_replaces_a_file_that_it_names_in_another_way() {
    let folder = Folder::with_room(THINGS);
    let before = folder.write("sub/other", "").read("s.toml");
    for (link, target) in [("soft", "s.toml"), ("dangling", "new"), ("here", ".")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    std::fs::hard_link(folder.path("s.toml"), folder.path("hard")).unwrap();
    for scenario in ["soft", "hard", "sub/../s.toml", "here/s.toml"] {
        folder.refuses(&["s.toml", "--csv", scenario], &[scenario, "overwritten"]);
    }
    for new in ["dangling", "sub/../new", "here/new"] {
        folder.refuses(&["s.toml", "--save", "new", "--csv", new], &[new, "overwritten"]);
    }
    assert!(folder.read("s.toml") == before && !folder.path("new").exists());
    folder.report(&["s.toml", "--save", "new", "--csv", "sub/new"]);
}

#[test]
fn no_output_replaces_the_map_that_the_scenario_reads() {
    let (folder, map) = (Folder::new(), "###\n#.#\n###\n");
    folder.write("s.toml", "station.map = 'deck.txt'").write("deck.txt", map);
    for flag in ["--save", "--csv", "--png", "--trace"] {
        folder.refuses(&["s.toml", flag, "deck.txt"], &["would be overwritten"]);
    }
    assert_eq!(folder.read("deck.txt"), map.as_bytes());
}
