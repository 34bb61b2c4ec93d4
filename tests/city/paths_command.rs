//! `simloop paths`.

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

pub const MAP: &str = "type octile\nheight 3\nwidth 5\nmap\n...@.\n.@.@.\n...@.\n";
const QUERIES: &str = "version 1\n0\ta.map\t5\t3\t0\t0\t2\t2\t4\n0\ta.map\t5\t3\t4\t0\t4\t0\t0\n";

/// Runs `simloop` in a folder with these files. Returns its status, output and errors.
pub fn simloop(files: &[(&str, &str)], arguments: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = cargo_bin_cmd!("simloop");
    let output = command.current_dir(&folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn paths(map: &str, queries: &str) -> (i32, Value, String) {
    let files = [("a.map", map), ("a.scen", queries)];
    let (status, out, errors) = simloop(&files, "paths a.map a.scen --json --threads 3");
    (status, serde_json::from_str(&out).unwrap_or_default(), errors)
}

#[test]
fn lengths_come_in_the_files_order_however_the_files_were_saved() {
    let queries = format!("version 1\n{}", QUERIES["version 1\n".len()..].repeat(40));
    let windows = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"));
    for (status, report, _) in [paths(MAP, &queries), paths(&windows(MAP), &windows(&queries))] {
        assert_eq!((status, &report["queries"], &report["mismatches"]), (0, &json!(80), &json!(0)));
        assert_eq!(report["lengths"], json!([4.0, 0.0].repeat(40)));
        assert!(report["queries_per_second"].as_f64().unwrap() > 0.0);
    }
    let (status, out, _) = simloop(&[("m", MAP), ("q", "version 1")], "paths m q --threads 1");
    assert_eq!((status, &*out), (0, "queries 0, mismatches 0, threads 1: 0 queries a second\n"));
}

#[test]
fn a_length_of_many_digits_that_is_off_by_more_than_1e_4_exits_1_and_names_the_line() {
    for (listed, status) in [("4.00009", 0), ("3.99991", 0), ("4.00011", 1), ("3.99989", 1)] {
        let (found, report, errors) = paths(MAP, &QUERIES.replace("4\n", &format!("{listed}\n")));
        assert_eq!((found, &report["mismatches"]), (status, &json!(status)));
        assert_eq!(
            errors.starts_with("error: a.scen:2: the shortest path from [0, 0]"),
            status == 1
        );
    }
}

#[test]
fn rounded_lengths_match_and_one_that_is_wrong_by_a_tenth_is_still_caught() {
    const SIDE: u32 = 900;
    let rows = format!("{}\n", ".".repeat(SIDE as usize)).repeat(SIDE as usize);
    let map = format!("type octile\nheight {SIDE}\nwidth {SIDE}\nmap\n{rows}");
    fn without_zeros(text: &str) -> String {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
    let roundings: [fn(f64) -> String; 4] = [
        |length| format!("{length:.8}"),
        |length| format!("{length:.2}"),
        |length| without_zeros(&format!("{length:.2}")),
        |length| without_zeros(&format!("{length:.*}", 5 - length.log10() as usize)),
    ];
    for round in roundings {
        for (error, mismatches) in [(0.0, 0), (0.1, 20), (-0.1, 20)] {
            let lines = (0..60).map(|index| {
                let (x, y) = (1 + index * 15, index * index % (1 + index * 15));
                let length = f64::from(x - y) + f64::from(y) * std::f64::consts::SQRT_2;
                let listed = round(length + if index % 3 == 2 { error } else { 0.0 });
                format!("0 a.map {SIDE} {SIDE} 0 0 {x} {y} {listed}\n")
            });
            let (_, report, errors) =
                paths(&map, &format!("version 1\n{}", String::from_iter(lines)));
            assert_eq!(report["mismatches"], mismatches, "{errors}");
        }
    }
}

#[test]
fn swamp_is_crossed_like_ground_and_water_only_from_water() {
    let map = "type octile\nheight 2\nwidth 4\nmap\nGSS.\nWWWT\n";
    let ends = ["0 0 3 0", "1 0 0 0", "0 1 2 1", "0 0 0 1", "2 1 2 0"];
    let lines = ends.map(|ends| format!("0 a.map 4 2 {ends} 1\n")).concat();
    let (_, report, _) = paths(map, &format!("version 1\n{lines}"));
    assert_eq!(report["lengths"], json!([3.0, 1.0, 2.0, null, null]));
}

#[test]
fn a_query_with_no_path_gives_null_and_is_a_mismatch() {
    let (status, report, errors) = paths(MAP, &QUERIES.replace("2\t2\t4", "4\t2\t4"));
    assert_eq!((status, &report["lengths"]), (1, &json!([null, 0.0])));
    assert!(errors.contains("no path leads from [0, 0] to [4, 2]"), "{errors}");
}

#[test]
fn a_malformed_or_missing_file_exits_2_and_names_the_file_and_line() {
    for ((status, report, errors), message) in [
        (paths(&MAP.replace(".@.@.", ".@.@"), QUERIES), "a.map:6: the row has 4 tiles"),
        (paths(&MAP.replace("width 5", "width 9999999"), QUERIES), "a.map:3: a street map of"),
        (paths(MAP, &QUERIES.replace("4\t0\t0", "5\t0\t0")), "a.scen:3: [5, 0] is outside"),
        (paths(QUERIES, MAP), "a.map:1: expected `type octile`"),
    ] {
        assert_eq!((status, report), (2, Value::Null));
        assert!(errors.starts_with(&format!("error: {message}")), "{errors}");
    }
    let (status, _, errors) = simloop(&[("a.map", MAP)], "paths a.map none.scen");
    assert!(status == 2 && errors.starts_with("error: none.scen: "), "{errors}");
}
