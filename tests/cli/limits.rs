//! Each limit is refused by name. The inputs ask for far more memory than a machine has.

use std::fs::File;

use crate::folder::{Folder, ROOM};

#[test]
fn files_past_64_mib_are_refused() {
    let folder = Folder::new();
    File::create(folder.path("large")).unwrap().set_len((64 << 20) + 1).unwrap();
    folder.refuses(&["large"], &["large: ", "64 MiB"]);
    folder
        .write("s.toml", "station = { map = 'large' }")
        .refuses(&["s.toml"], &["large", "64 MiB"]);
}

#[test]
fn maps_past_16_777_216_cells_are_refused() {
    let folder = Folder::new();
    for repeat in ["[100000, 100000]", "[4294967295, 4294967295]", "[1, 838862]"] {
        folder.write("s.toml", format!("{ROOM}repeat = {repeat}"));
        folder.refuses(&["s.toml"], &["s.toml:7:", "16,777,216"]);
    }
    folder.write("m.txt", format!("#{}{}", " ".repeat(4095), "\n".repeat(4096)));
    folder.write("s.toml", "station = { map = ['m.txt', 'm.txt'] }");
    folder.refuses(&["s.toml"], &["s.toml:1:", "16,777,216"]);
    folder.write("s.toml", "station = { map = 'm.txt' }");
    assert_eq!(folder.report(&["s.toml", "--ticks", "1"])["gas"]["cells"], 0);
}

#[test]
fn too_many_things_are_refused() {
    for (keys, limit) in [
        ("max_things = 16777217", "16,777,216"),
        ("thing = [{ kind = 'crew', count = 32769 }]", "32768"),
        (
            "max_things = 16777216\nthing = [{ kind = 'crew', count = 9223372036854775807 }]",
            "16777216",
        ),
        ("max_things = 0\nthing = [{ kind = 'crew', at = [1, 1] }]", "max_things"),
    ] {
        Folder::with_room(keys).refuses(&["s.toml"], &["s.toml:", limit]);
    }
    assert_eq!(Folder::with_room("max_things = 16777216").report(&["s.toml"])["tick"], 120);
}

/// A missing map shows that the station was not built first.
#[test]
fn counts_are_refused_before_a_map_is_built() {
    let things = "thing = [{ kind = 'crew', count = 32768 }, { kind = 'crew', at = [0, 0] }]";
    let agents =
        cfg!(feature = "city").then_some(("city = { map = 'm', agents = 4194305 }", "4,194,304"));
    for (keys, limit) in [(things, "32768")].into_iter().chain(agents) {
        let folder = Folder::new();
        folder.write("s.toml", format!("station = {{ map = 'gone' }}\n{keys}"));
        folder.refuses(&["s.toml"], &["s.toml:2:", limit]);
    }
}

#[test]
fn a_speed_past_1024_is_refused() {
    Folder::with_room("").refuses(&["s.toml", "--speed", "1024.5"], &["--speed", "limit"]);
}

#[test]
fn a_map_too_thin_for_its_chunks_is_refused() {
    let folder = Folder::new();
    folder.write("s.toml", "[station]\nlayout = '.'\nrepeat = [1, 8000000]\n");
    folder.refuses(&["s.toml"], &["s.toml:3:", "262,144"]);
}
