//! Compares the parts that have a row for each entity, and names those entities.

use super::changes::{Change, Changes};
use crate::runtime::save::msgpack::Tree;
use crate::runtime::save::parts::ENTITIES;
use crate::runtime::save::snapshot::{Entities, Snapshot};
use crate::runtime::state::id::{SimId, sort_by_id};

/// The value of a row that is only an id, as in the list of the disabled.
static PRESENT: Tree = Tree::Bool(true);

fn row<'t, 'a>(item: &'t Tree<'a>) -> Option<(SimId, &'t Tree<'a>)> {
    match (item, item.items()) {
        (Tree::Unsigned(id), _) => Some((SimId::from_raw(*id), &PRESENT)),
        (_, [Tree::Unsigned(id), value]) => Some((SimId::from_raw(*id), value)),
        _ => None,
    }
}

/// Each row's id and place, by id. Those of a relationship are saved in another order.
fn by_id(items: &[Tree]) -> Vec<(SimId, usize)> {
    sort_by_id(items.iter().zip(0..).filter_map(|(item, at)| Some((row(item)?.0, at))).collect())
}

/// Whether a part of an unknown type looks like a component: one pair for each of some entities.
pub(super) fn are_rows(state: &Snapshot, part: Option<&Tree>) -> bool {
    let Some(part) = part else { return true };
    let living = state.read_part::<Entities>(ENTITIES).unwrap_or_default().ids;
    let (items, rows) = (part.items(), by_id(part.items()));
    matches!(part, Tree::List(_))
        && rows.len() == items.len()
        && items.iter().all(|item| item.items().len() == 2)
        && rows.windows(2).all(|pair| pair[0].0 != pair[1].0)
        && rows.iter().all(|(id, _)| living.binary_search(id).is_ok())
}

pub(super) fn compare_entities(a: Option<&Tree>, b: Option<&Tree>, changes: &mut Changes) {
    let field = |name| [a, b].map(|side| side?.field(name));
    let ([ids_a, ids_b], [last_a, last_b]) = (field("ids"), field("last_id"));
    compare("exists", ids_a, ids_b, changes);
    changes.compare("last_id", last_a, last_b);
}

/// Calls the value of each row `field`.
pub(super) fn compare(field: &str, a: Option<&Tree>, b: Option<&Tree>, changes: &mut Changes) {
    let mut sides = [a, b].map(|side| {
        let items = side.map_or(&[][..], Tree::items);
        (items, by_id(items).into_iter().peekable())
    });
    while let Some(id) = sides.iter_mut().filter_map(|(_, rows)| Some(rows.peek()?.0)).min() {
        let [a, b] = sides.each_mut().map(|(items, rows)| {
            let (_, at) = rows.next_if(|&(next, _)| next == id)?;
            Some(row(&items[at])?.1)
        });
        changes.entity = Some(id);
        changes.compare(field, a, b);
    }
    changes.entity = None;
}

/// Gives each change the name that its entity has in the first of `states` that names it.
pub(super) fn add_names(changes: &mut dyn Iterator<Item = &mut Change>, states: [&Snapshot; 2]) {
    let names = states.map(|state| Tree::read(state.parts.get("name")?).ok());
    for change in changes {
        let name_in = |names: &Tree| {
            let (items, id) = (names.items(), change.entity?);
            let at = items.binary_search_by_key(&Some(id), |item| Some(row(item)?.0)).ok()?;
            if let Tree::Text(name) = row(&items[at])?.1 { Some((*name).to_owned()) } else { None }
        };
        change.name = names.iter().flatten().find_map(name_in);
    }
}
