//! Damaged scenarios and maps either run or are refused with their name. None panics.

use bevy_simloop::{Random, SimRng};

use crate::folder::{Folder, shipped};

const SPLINTERS: [&str; 16] = [
    "-", "0", "1e30", "1e-30", "99999", ".5", "nan", "[]", "{}", "\"\"\"", "\n", " ", "\0", "é",
    "true", "H",
];

fn damage(bytes: &mut Vec<u8>, random: &mut SimRng) {
    let mut below = |bound: usize| random.below(bound as u64) as usize;
    let (at, splinter) = (below(bytes.len()), SPLINTERS[below(SPLINTERS.len())].bytes());
    let end = (at + below(60)).min(bytes.len());
    match below(8) {
        0 => bytes[at] ^= 1 << below(8),
        1 => bytes.truncate(at),
        2 => _ = bytes.drain(at..end),
        3 => _ = bytes.splice(at..at, splinter),
        // In place of a number, which often leaves valid TOML.
        _ => {
            let start = (at..bytes.len()).find(|&it| bytes[it].is_ascii_digit()).unwrap_or(at);
            let digits = bytes[start..].iter().take_while(|it| it.is_ascii_digit()).count();
            bytes.splice(start..start + digits, splinter);
        }
    }
}

#[test]
fn seeded_damage_never_panics() {
    let (folder, mut random) = (Folder::new(), Random::new(9).stream("damage").clone());
    let files = ["demo.toml", "demo.txt"];
    let whole = files.map(|name| std::fs::read(shipped(&format!("assets/{name}"))).unwrap());
    let mut ran = 0;
    for round in 0..240 {
        let mut texts = whole.clone();
        damage(&mut texts[usize::from(round % 4 == 0)], &mut random);
        folder.write(files[0], &texts[0]).write(files[1], &texts[1]);
        let ended = folder.simloop(&["run", "demo.toml", "--ticks", "22", "--json"]);
        let is_sound = match ended.status {
            Some(0 | 1) => {
                // Any other null would be a number that is not finite.
                let report = ended.stdout.replace(r#""harmed_by":null"#, "");
                report.contains(r#""faults":[]"#) && !report.contains("null")
            }
            Some(2) => ended.stderr.contains("error: demo.t"),
            _ => false,
        };
        assert!(is_sound && !ended.stderr.contains("panicked"), "round {round}: {ended:?}");
        ran += u32::from(ended.status == Some(0));
    }
    assert!((20..200).contains(&ran), "{ran} ran");
}
