//! Says where two states differ: the part, the entity or cell, the field, and both values.
//!
//! Saves name their fields, so any type can be compared without its code. A part that packs its
//! cells into bytes registers a comparer of its own.

mod changes;
mod rows;
mod values;

use std::fmt;

use bevy_ecs::prelude::*;
use serde::Serialize;

use super::msgpack::Tree;
use super::parts::{ENTITIES, Parts};
use super::snapshot::Snapshot;
pub use changes::Change;
pub(crate) use changes::Changes;

/// How many changes of each part are listed, unless the caller says otherwise.
pub(crate) const LISTED: usize = 5;

/// Lists the changes of one part between two states, either of which may lack it. It returns `None`
/// if it cannot make sense of them, and they are then compared field by field.
type Comparer = fn([Option<&Tree>; 2], &mut Changes) -> Option<()>;

#[derive(Resource, Default)]
struct Comparers(Vec<(&'static str, Comparer)>);

/// Has the part `key` compared by `comparer`.
#[cfg(any(feature = "station", feature = "city"))]
pub(crate) fn compare_with(app: &mut bevy_app::App, key: &'static str, comparer: Comparer) {
    use crate::runtime::resources::DefaultResources;
    app.resource_or_default::<Comparers>().0.push((key, comparer));
}

/// Where two states differ. It prints as a few lines for each part, however much does.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, Snapshot, StateDiff, prelude::*};
/// #[derive(Component, Clone, serde::Serialize, serde::Deserialize)]
/// struct Crop { height_m: f64 }
///
/// let mut sim = Harness::new();
/// sim.save_component::<Crop>("farm.crop");
/// let oak = sim.world_mut().spawn((Crop { height_m: 1.0 }, Name::new("oak"))).id();
/// let before = Snapshot::capture(sim.finish_loading().world())?;
/// sim.world_mut().get_mut::<Crop>(oak).unwrap().height_m = 1.5;
///
/// let diff = StateDiff::between(&before, &Snapshot::capture(sim.world())?, sim.world());
/// assert_eq!(diff.to_string(), "farm.crop: 1 difference\n  #1 \"oak\" height_m: 1.0 -> 1.5");
/// # Ok::<(), bevy_simloop::SaveError>(())
/// ```
#[derive(Serialize, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateDiff {
    /// The parts that differ, by key.
    pub parts: Vec<PartDiff>,
    /// The keys of parts that differ, but that no step reads and the hash leaves out.
    pub not_hashed: Vec<String>,
}

/// Where one part of two states differs.
#[derive(Serialize, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartDiff {
    /// The part's key.
    pub part: String,
    /// How many values differ.
    pub count: u64,
    /// The first of them, in the order of entities or cells.
    pub changes: Vec<Change>,
}

impl StateDiff {
    /// Compares `a` with `b`, and lists the first five changes of each part. `world` may be any
    /// world with the same plugins: it only says how to read the parts, and any that it doesn't know
    /// are compared field by field.
    pub fn between(a: &Snapshot, b: &Snapshot, world: &World) -> Self {
        Self::listing(LISTED, a, b, world)
    }

    /// Like [`between`](Self::between), with up to `most` changes of each part.
    pub fn listing(most: usize, a: &Snapshot, b: &Snapshot, world: &World) -> Self {
        let mut diff = Self::default();
        let mut keys: Vec<&String> = a.parts.keys().collect();
        for key in b.parts.keys() {
            if let Err(index) = keys.binary_search(&key) {
                keys.insert(index, key);
            }
        }
        for key in keys {
            let [in_a, in_b] =
                [a, b].map(|side| side.parts.get(key).map_or(&[][..], Vec::as_slice));
            let mut registered = world.get_resource::<Parts>().into_iter().flat_map(Parts::iter);
            let part = registered.find(|part| part.key == key);
            if in_a == in_b {
                continue;
            } else if part.is_some_and(|part| !part.hashed) {
                diff.not_hashed.push(key.clone());
                continue;
            }
            let trees = [in_a, in_b].map(|bytes| {
                (!bytes.is_empty()).then(|| Tree::read(bytes).unwrap_or(Tree::Bytes(bytes)))
            });
            let (sides, mut changes) = (trees.each_ref().map(Option::as_ref), Changes::new(most));
            if comparer(world, key).and_then(|compare| compare(sides, &mut changes)).is_none() {
                changes = Changes::new(most);
                let looks_like_rows = || rows::are_rows(a, sides[0]) && rows::are_rows(b, sides[1]);
                if key == ENTITIES {
                    rows::compare_entities(sides[0], sides[1], &mut changes);
                } else if part.map_or_else(looks_like_rows, |part| part.is_component) {
                    rows::compare("", sides[0], sides[1], &mut changes);
                } else {
                    changes.compare("", sides[0], sides[1]);
                }
            }
            if changes.count() == 0 {
                changes.only_the_bytes_differ(in_a, in_b);
            }
            let (count, changes) = changes.finish();
            diff.parts.push(PartDiff { part: key.clone(), count, changes });
        }
        rows::add_names(&mut diff.parts.iter_mut().flat_map(|part| &mut part.changes), [a, b]);
        diff
    }

    /// Whether the two have the same hash.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

fn comparer(world: &World, key: &str) -> Option<Comparer> {
    let all = &world.get_resource::<Comparers>()?.0;
    all.iter().find(|(part, _)| *part == key).map(|&(_, compare)| compare)
}

impl fmt::Display for StateDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for PartDiff { part, count, changes } in &self.parts {
            let plural = if *count == 1 { "" } else { "s" };
            lines.push(format!("{}: {count} difference{plural}", part.escape_debug()));
            lines.extend(changes.iter().map(|change| format!("  {change}")));
            let more = count - changes.len() as u64;
            lines.extend((more > 0 && !changes.is_empty()).then(|| format!("  and {more} more")));
        }
        lines.extend(self.is_empty().then(|| "the states are equal".to_owned()));
        if !self.not_hashed.is_empty() {
            lines.push(format!("differs, but no step reads it: {}", self.not_hashed.join(", ")));
        }
        f.write_str(&lines.join("\n"))
    }
}
