//! Clean files, files as people save them, and damaged ones.

use super::{Cell, MAX_BYTES, PathQuery, StreetMap, parse_map, parse_queries};
use crate::path::TestRng;

const MAP: &str = "type octile\nheight 2\nwidth 4\nmap\n.G@O\nTSW.\n";
const QUERIES: &str =
    "version 1\n0\ta.map\t4\t2\t0\t0\t1\t0\t1.00000000\n7\ta.map\t4\t2\t3\t1\t2\t0\t2.5\n";

fn map() -> StreetMap {
    StreetMap::from_fn(4, 2, |cell| matches!([cell.x, cell.y], [0 | 1, 0] | [1 | 3, 1])).unwrap()
}

fn queries() -> Vec<PathQuery> {
    let query =
        |line, start, goal, length| PathQuery { line, start, goal, length, tolerance: 1e-4 };
    vec![
        query(2, Cell::new(0, 0), Cell::new(1, 0), 1.0),
        query(3, Cell::new(3, 1), Cell::new(2, 0), 2.5),
    ]
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let habits: [fn(&str) -> String; 7] = [
        |text| text.replace('\t', "  "),
        |text| text.replace("a.map", "Мой город 2 .map").replace("version 1", "version 1.0"),
        |text| text.replace('\n', " \t\n"),
        |text| format!("{text}\n \n"),
        |text| text.replace('\n', "\r\n"),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}"),
    ];
    for chosen in 0..1 << habits.len() {
        let save = |text: &str| {
            let habits = habits.iter().enumerate().filter(|(n, _)| chosen >> n & 1 == 1);
            habits.fold(text.to_owned(), |text, (_, habit)| habit(&text))
        };
        assert_eq!(parse_map(&save(MAP)), Ok(map()));
        assert_eq!(parse_queries(&save(QUERIES), &map()), Ok(queries()));
    }
}

#[test]
fn the_tolerance_is_the_last_place_that_the_file_gives() {
    for (lengths, tolerances) in [
        ("1.41 2.00 437.07 1200.50", &[0.01; 4][..]),
        ("1.41 2 437.07 416.4 98.99 212.13", &[0.01; 6]),
        (
            "4 3.41421 72.1127 421.69 810.316 1204.15 1300",
            &[1e-4, 1e-4, 1e-4, 1e-3, 1e-3, 0.01, 0.01],
        ),
        ("2.41421356 3 812.50000000", &[1e-4; 3]),
        ("1.41 2.83 1.5100000000000002", &[0.01, 0.01, 1e-4]),
        ("4.2169e+02 1.41421E0", &[1e-3, 1e-4]),
        ("1.4 3", &[0.05; 2]),
        ("3 0", &[0.05; 2]),
    ] {
        let lines = lengths.split(' ').map(|length| format!("0 a 4 2 0 0 1 0 {length}\n"));
        let queries = parse_queries(&format!("version 1\n{}", String::from_iter(lines)), &map());
        let found: Vec<f64> = queries.unwrap().iter().map(|query| query.tolerance).collect();
        assert_eq!(found, tolerances, "{lengths}");
    }
}

#[test]
fn a_bad_map_is_refused_with_the_line_and_the_cause() {
    for (from, to, message) in [
        (MAP, "", "line 1: expected `type octile`, found the end of the file"),
        ("\n", "\r", "line 1: the lines end in a carriage return alone"),
        ("octile", "hex", "line 1: expected `type octile`, found \"type hex\""),
        ("2", "-2", "line 2: expected `height` and a whole number"),
        ("2", "0", "line 3: a street map of 4 by 0 is outside the limit"),
        ("2", "4194305", "line 3: a street map of 4 by 4194305 is outside the limit of 1 to 1677"),
        ("2", "18446744073709551615", "line 3: a street map of 4 by 18446744073709551615 is"),
        ("2", "4194304", "line 7: the file ends after 2 rows, but the map's height is 4194304"),
        ("map\n", "", "line 4: expected `map`"),
        (".G", ".\t", "line 5: a tab in column 2 is not a tile"),
        ("W", "é", "line 6: 'é' in column 3 is not a tile"),
        ("W", "", "line 6: the row has 3 tiles, but the map's width is 4"),
        ("W.\n", "W.\n\n....", "line 8: there are more rows than the map's height of 2"),
    ] {
        let error = parse_map(&MAP.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_bad_query_is_refused_with_the_line_and_the_cause() {
    for (from, to, message) in [
        ("version 1", "version 2", "line 1: expected `version 1`"),
        ("\t2.5", "", "line 3: a query has 9 fields"),
        ("7", "x", "line 3: expected a whole number for the bucket, found \"x\""),
        ("\t3", "\t-3", "line 3: expected a whole number for the start's x, found \"-3\""),
        ("\t3", "\t4", "line 3: [4, 1] is outside the street map, which is 4 by 2"),
        ("0\t2.5", "2\t2.5", "line 3: [2, 2] is outside"),
        ("2.5", "2,5", "line 3: expected a length of 0 or more, found \"2,5\""),
        ("2.5", "NaN", "line 3: expected a length"),
        ("2.5", "inf", "line 3: expected a length"),
        ("2.5", "-1", "line 3: expected a length"),
        ("\t4", "\t5", "line 2: the query is for a map of 5 by 2, but the map is 4 by 2"),
    ] {
        let error = parse_queries(&QUERIES.replace(from, to), &map()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let text = "\0".repeat(MAX_BYTES + 1);
    for error in [parse_map(&text).unwrap_err(), parse_queries(&text, &map()).unwrap_err()] {
        assert_eq!(error.reason().to_string(), "the file is over the limit of 64 MiB");
    }
}

fn damage(text: &str, rng: &mut TestRng) -> String {
    let scraps =
        ["", "\n", "\r", "\t", " ", "\0", "\u{feff}", "界", ".", "@", "-", "0", "9", "1e999"];
    let mut text: Vec<_> = text.chars().collect();
    for _ in 0..=rng.below(3) {
        let from = rng.below(text.len() as u32 + 1) as usize;
        let to = text.len().min(from + [0, 1, 1, 5, 500][rng.below(5) as usize]);
        let scrap = scraps[rng.below(scraps.len() as u32) as usize];
        text.splice(from..to, scrap.repeat([1, 1, 9, 300][rng.below(4) as usize]).chars());
    }
    text.into_iter().collect()
}

#[test]
fn damaged_files_give_a_sound_result_or_a_short_error_on_one_of_their_lines() {
    let (map, mut accepted) = (map(), 0);
    for mut rng in (0..10_000).map(TestRng::new) {
        let (map_text, query_text) = (damage(MAP, &mut rng), damage(QUERIES, &mut rng));
        let map_read = parse_map(&map_text).map(|map| {
            assert_eq!(map.open_count() as usize, map_text.matches(['.', 'G', 'S']).count());
        });
        let queries_read = parse_queries(&query_text, &map).map(|queries| {
            let fits = |q: &PathQuery| map.check(q.start).and(map.check(q.goal)).is_ok();
            assert!(queries.iter().all(|query| fits(query) && query.length.is_finite()));
        });
        for (read, text) in [(map_read, map_text), (queries_read, query_text)] {
            let Err(error) = read else {
                accepted += 1;
                continue;
            };
            assert!((1..=text.lines().count() + 1).contains(&error.line()), "{error} in {text:?}");
            let message = error.to_string();
            assert!(message.len() < 500 && !message.contains(char::is_control), "{message:?}");
        }
    }
    assert!(accepted > 100, "{accepted}");
}
