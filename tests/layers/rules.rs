//! The two rules that imports must follow. Each check returns its problems as lines to print.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::imports::Import;

/// For each member of a folder, the members that it imports, each with one import as an example.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Import>>;

fn describe(Import { from, to, path, .. }: &Import) -> String {
    format!("src/{from} uses `{path}` from src/{to}")
}

fn is_in_layer(file: &str, layer: &str) -> bool {
    file.strip_prefix(layer)
        .is_some_and(|rest| ["", ".rs"].contains(&rest) || rest.starts_with('/'))
}

/// Finds imports that point up or sideways, and a table that no longer matches the files.
pub fn check_layers(rows: &[&[&str]], files: &[String], imports: &[Import]) -> Vec<String> {
    let layers = || {
        rows.iter().enumerate().flat_map(|(row, names)| names.iter().map(move |&name| (row, name)))
    };
    // The longest name wins, so that a folder inside a layer can be a layer of its own.
    let layer_of = |file: &str| {
        layers().filter(|(_, name)| is_in_layer(file, name)).max_by_key(|(_, name)| name.len())
    };

    let mut problems = Vec::new();
    for (_, name) in layers().filter(|(_, name)| !files.iter().any(|file| is_in_layer(file, name)))
    {
        problems.push(format!("the layer `{name}` has no files"));
    }
    for file in files.iter().filter(|file| *file != "lib.rs" && layer_of(file).is_none()) {
        problems.push(format!("src/{file} is in no layer"));
    }
    for import in imports {
        if let Some((from_row, from)) = layer_of(&import.from)
            && let Some((to_row, to)) = layer_of(&import.to)
            && from != to
            && to_row <= from_row
        {
            problems.push(format!("{}, but `{to}` is not below `{from}`", describe(import)));
        }
    }
    problems
}

/// Finds the circles among the members of `folder`. A member is a file together with its own
/// folder. The file `folder.rs` is not one, and the imports of unit tests don't count.
pub fn check_circles(folder: &str, files: &[String], imports: &[Import]) -> Vec<String> {
    if !files.iter().any(|file| member_of(folder, file).is_some()) {
        return vec![format!("the folder `{folder}` has no files")];
    }
    let mut graph = Graph::new();
    for import in imports.iter().filter(|import| !import.in_test) {
        if let Some(from) = member_of(folder, &import.from)
            && let Some(to) = member_of(folder, &import.to)
            && from != to
        {
            graph.entry(from).or_default().entry(to).or_insert(import);
        }
    }
    let mut reported = BTreeSet::new();
    let mut problems = Vec::new();
    for circle in graph.keys().filter_map(|start| shortest_circle(&graph, start)) {
        let steps: Vec<String> = circle.into_iter().map(describe).collect();
        if reported.insert(BTreeSet::from_iter(steps.clone())) {
            problems.push(format!("a circle in `{folder}`:\n  {}", steps.join("\n  ")));
        }
    }
    problems
}

fn member_of<'a>(folder: &str, file: &'a str) -> Option<&'a str> {
    file.strip_prefix(folder)?.strip_prefix('/')?.split(['/', '.']).next()
}

/// Searches breadth first, since the shortest circle is the easiest to understand and to break.
fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a Import>> {
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([(start, Vec::new())]);
    while let Some((member, route)) = queue.pop_front() {
        for (&next, &import) in graph.get(member).into_iter().flatten() {
            let route = [&route[..], &[import]].concat();
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                queue.push_back((next, route));
            }
        }
    }
    None
}
