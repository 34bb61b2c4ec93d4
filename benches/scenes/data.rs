//! The maps that the project may not ship, and checking that two sides agree.

use std::path::{Path, PathBuf};

/// Reads a file from the folder `SIMLOOP_DATA`, which is `../shared/data` by default. If it is not
/// there, says that `instead` is used.
pub fn outside(name: &str, instead: &str) -> Option<String> {
    let folder = std::env::var_os("SIMLOOP_DATA")
        .map_or_else(|| Path::new("../shared/data").into(), PathBuf::from);
    let text = std::fs::read_to_string(folder.join(name));
    text.inspect_err(|error| eprintln!("{name}: {error}; using {instead} instead")).ok()
}

/// The `[station]` of the real station Saltern, `times` × `times` over. Without it, the demo's,
/// repeated to about as many cells. Returns its last cell too.
pub fn real_station(times: u32) -> (String, [usize; 2]) {
    let (map, times) = match outside("saltern.txt", "assets/demo.txt") {
        Some(saltern) => (saltern, times),
        None => (include_str!("../../assets/demo.txt").to_owned(), (times * 17).div_ceil(10)),
    };
    let size = [map.lines().map(str::len).max().unwrap(), map.lines().count()];
    let section = format!("[station]\nrepeat = [{times}, {times}]\nlayout = '''\n{map}'''\n");
    (section, size.map(|span| (span + 1) * times as usize - 2))
}

/// Panics unless each value agrees with the other side's to the share `tolerance`.
pub fn assert_close(ours: &[f64], theirs: &[f64], tolerance: f64) {
    assert_eq!(ours.len(), theirs.len());
    for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let close = (ours - theirs).abs() <= theirs.abs() * tolerance;
        assert!(close, "output {index} is {ours} here and {theirs} on the other side");
    }
}
