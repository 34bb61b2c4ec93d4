//! Imports point down the table in `docs/architecture.md`, never up.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Each layer, and those that it may use. All may use the root, which is the runtime.
const TOP: [(&str, &[&str]); 6] = [
    ("cli", &["station", "city", "server", "scenario"]),
    ("station", &["scenario"]),
    ("city", &["scenario"]),
    ("server", &["scenario"]),
    ("scenario", &[]),
    ("runtime", &[]),
];
/// Each may use those after it.
const RUNTIME: [&str; 6] = ["running", "managers", "stepping", "jobs", "health", "state"];

/// The code of a module and of those inside it, without comments.
fn code(module: &str) -> BTreeMap<String, String> {
    let module = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module);
    let (mut paths, mut code) = (vec![module.with_extension("rs"), module], BTreeMap::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|file| file.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            code.insert(path.display().to_string(), lines.collect());
        }
    }
    code
}

fn assert_unused(module: &str, path: &str) {
    for (file, code) in code(module) {
        assert!(!code.contains(path), "{file} uses {path}");
    }
}

#[test]
fn no_layer_uses_one_above_or_beside_it() {
    for (layer, allowed) in TOP {
        for (other, _) in TOP {
            if ![layer, "runtime"].contains(&other) && !allowed.contains(&other) {
                assert_unused(layer, &format!("crate::{other}"));
            }
        }
    }
    for (index, layer) in RUNTIME.iter().enumerate() {
        for above in &RUNTIME[..index] {
            assert_unused(&format!("runtime/{layer}"), &format!("runtime::{above}::"));
            assert_unused(&format!("runtime/{layer}"), &format!("super::{above}::"));
        }
    }
}
