//! Ordinary Bevy code inside a step. Each row of the table in `docs/bevy.md` names its test here.

mod checks;
#[path = "../runtime/log.rs"]
mod log;

mod commands;
mod components;
mod frames;
mod life_cycle;
mod loads;
mod migrations;
mod nested;
mod overlap;
mod parallel;
mod states;
mod systems;

#[test]
fn each_row_of_the_table_names_a_test() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/bevy.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| feature"));
    let mut count = 0;
    for row in rows {
        let test = row.rsplit('`').nth(1).unwrap();
        let source = match test.split_once("::") {
            Some((file, _)) => std::fs::read_to_string(root.join(format!("tests/{file}.rs"))),
            None => std::fs::read_to_string(root.join(test)),
        };
        let wanted = test.split_once("::").map_or(String::new(), |(_, name)| format!("fn {name}("));
        assert!(source.is_ok_and(|source| source.contains(&wanted)), "there is no {test}");
        count += 1;
    }
    assert!(count > 30, "only {count} rows were found");
}
