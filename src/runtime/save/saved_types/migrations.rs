//! Turns a user's conversion into a [`Migration`], and decides what it may be joined to.

use std::any::TypeId;
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::columns::Rows;
use crate::runtime::save::msgpack::decode;
use crate::runtime::save::parts::{Migration, SavedPart, Value, unbox};

/// Converts each row. Rows of other entities than those that the new part holds are simply added.
/// For an entity that is in both, `convert` gets its new component too, but only if it `merges`.
pub(super) fn of_components<Old: DeserializeOwned + 'static, New: 'static>(
    merges: bool,
    convert: impl Fn(Old, Option<New>) -> New + Send + Sync + 'static,
) -> Migration {
    let convert = move |old: Value, held: Option<Value>| {
        let mut rows = BTreeMap::new();
        if let Some(Rows::<New> { ids, values }) = held.map(unbox) {
            rows.extend(ids.into_iter().zip(values));
        }
        let Rows::<Old> { ids, values } = unbox(old);
        for (id, old) in ids.into_iter().zip(values) {
            let held = rows.remove(&id);
            if held.is_some() && !merges {
                return Err(format!(
                    "the entity {id} also has the component that this one migrates to; \
                     join the two with `merge_component`"
                ));
            }
            rows.insert(id, convert(old, held));
        }
        let (ids, values) = rows.into_iter().unzip();
        Ok(Box::new(Rows::<New> { ids, values }) as Value)
    };
    Migration {
        from: Some(TypeId::of::<Rows<Old>>()),
        into: TypeId::of::<Rows<New>>(),
        merges,
        read: Box::new(|bytes| Ok(Box::new(Rows::<Old>::read(bytes)?))),
        convert: Box::new(convert),
    }
}

/// Converts a part that is one value. `from` is the type of the part that saved an `Old`.
pub(super) fn of_value<Old: DeserializeOwned + 'static, P: SavedPart>(
    from: TypeId,
    merges: bool,
    convert: impl Fn(Old, Option<P::Saved>) -> P::Saved + Send + Sync + 'static,
) -> Migration {
    let convert = move |old: Value, held: Option<Value>| match held {
        Some(_) if !merges => Err(clash()),
        held => Ok(Box::new(convert(unbox(old), held.map(unbox))) as Value),
    };
    Migration {
        from: Some(from),
        into: TypeId::of::<P>(),
        merges,
        read: Box::new(|bytes| Ok(Box::new(decode::<Old>(bytes)?))),
        convert: Box::new(convert),
    }
}

/// Converts a part as it is read. Its old type may borrow, and so has no identity that another
/// migration could lead to.
pub(super) fn of_part<Old: DeserializeOwned, P: SavedPart>(
    convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
) -> Migration {
    Migration {
        from: None,
        into: TypeId::of::<P>(),
        merges: false,
        read: Box::new(move |bytes| Ok(Box::new(convert(decode(bytes)?)))),
        convert: Box::new(|new, held| held.map_or(Ok(new), |_| Err(clash()))),
    }
}

fn clash() -> String {
    "the save also holds what it migrates to, so one would be lost; \
     join two resources with `merge_resource`, or skip one with `drop_saved`"
        .to_owned()
}
