//! Imports point down the table in `docs/architecture.md`, never up, and never in a circle.

mod imports;
mod modules;
mod rules;
mod snippets;

use std::fs;
use std::path::Path;

use imports::Import;

/// The layers, from the top down. Each may use the rows below it, but not the rest of its own row.
///
/// `name` stands for `src/name.rs` and the folder `src/name`, and `name.rs` for that file alone.
/// Every file but `lib.rs` must be in a layer.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["station", "city", "server", "sweep", "mirror"],
    &["scenario", "path", "lockstep"],
    &["runtime/running"],
    &["runtime.rs"],
    &["runtime/managers"],
    &["runtime/history"],
    &["runtime/journal"],
    &["runtime/stepping"],
    &["runtime/overlap"],
    &["runtime/jobs"],
    &["runtime/pool"],
    &["runtime/command"],
    &["runtime/health"],
    &["runtime/save"],
    &["runtime/unwind"],
    &["runtime/state"],
    &["runtime/input"],
    &["runtime/resources"],
    &["runtime/sealed"],
];

/// The folders in `src` whose files may not import each other in a circle.
const FOLDERS_WITHOUT_CIRCLES: &[&str] = &[
    "runtime/command",
    "runtime/history",
    "runtime/journal",
    "runtime/managers",
    "runtime/overlap",
    "runtime/pool",
    "runtime/running",
    "runtime/stepping",
];

/// The library's files, and the imports between them.
fn library() -> (Vec<String>, Vec<Import>) {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let modules = modules::read(&|file| fs::read_to_string(src.join(file)).ok());
    (modules::files(&modules), imports::between_files(&modules))
}

#[test]
fn no_layer_uses_one_above_or_beside_it() {
    let (files, imports) = library();
    let problems = rules::check_layers(LAYERS, &files, &imports);
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn the_files_of_a_folder_do_not_import_each_other_in_a_circle() {
    let (files, imports) = library();
    let problems: Vec<String> = (FOLDERS_WITHOUT_CIRCLES.iter())
        .flat_map(|folder| rules::check_circles(folder, &files, &imports))
        .collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
