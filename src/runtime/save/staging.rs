//! Reads every part of a snapshot, migrates what is old and checks it, before anything changes.

use std::any::TypeId;
use std::collections::BTreeMap;

use bevy_ecs::prelude::*;

use super::error::LoadError;
use super::parts::{ENTITIES, Migration, Part, Parts, Retired, Staged, Value};
use super::snapshot::{Entities, Snapshot};
use crate::runtime::unwind::catch::catch_panic;

/// An empty array, in MessagePack.
const NO_ROWS: &[u8] = &[0x90];

/// A part of more bytes than this is read on a thread of its own.
const LARGE_PART: usize = 1 << 20;

/// A snapshot that is ready to be put into a world.
pub(super) struct Staging {
    pub(super) entities: Entities,
    /// There is an entry for each of the app's parts, in their order.
    pub(super) parts: Vec<Option<Staged>>,
}

/// Runs a user's code for the part `key`.
fn for_part<T>(key: &str, work: impl FnOnce() -> Result<T, String>) -> Result<T, LoadError> {
    let result = catch_panic(work).unwrap_or_else(|panic| Err(format!("a panic: {panic}")));
    result.map_err(|cause| LoadError::Part { part: key.to_owned(), cause })
}

pub(super) fn stage(snapshot: &Snapshot, world: &World) -> Result<Staging, LoadError> {
    let parts = world.resource::<Parts>();
    let mut unread = Unread { parts, bytes: BTreeMap::new() };
    for (key, bytes) in &snapshot.parts {
        let is_known = key == ENTITIES || parts.iter().any(|part| part.key == key);
        match parts.retired(key) {
            Some(Retired::Dropped) => {}
            None if !is_known && !bytes.is_empty() => {
                return Err(LoadError::UnknownPart(key.clone()));
            }
            _ => _ = unread.bytes.insert(key, bytes),
        }
    }
    let entities = match unread.bytes.remove(ENTITIES) {
        Some(bytes) => for_part(ENTITIES, || Entities::read(bytes))?,
        None => Entities::default(),
    };
    let mut sources = Vec::new();
    for part in parts.iter() {
        sources.push((part, unread.take_current(part)?));
    }
    let mut staged = Vec::new();
    for (part, value) in parts.iter().zip(read_all(&sources)?) {
        staged.push(match unread.migrate_into(part.type_id, value)? {
            Some(value) => Some(for_part(part.key, || (part.stage)(world, value))?),
            None => None,
        });
    }
    if let Some((key, _)) = unread.bytes.iter().find(|(_, bytes)| !bytes.is_empty()) {
        let cause = "it migrates to a type that is not saved, and migrates no further".to_owned();
        return Err(LoadError::Part { part: (*key).to_owned(), cause });
    }
    Ok(Staging { entities, parts: staged })
}

fn read_all(sources: &[(&Part, Option<&[u8]>)]) -> Result<Vec<Option<Value>>, LoadError> {
    let read = |part: &Part, bytes| for_part(part.key, || (part.read)(bytes));
    // The pool belongs to a layer above, and a load is too rare to need it.
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for &(part, bytes) in sources {
            let large = bytes.filter(|bytes| bytes.len() > LARGE_PART);
            threads.push(large.map(|bytes| scope.spawn(move || read(part, bytes))));
        }
        let mut values = Vec::new();
        for (&(part, bytes), thread) in sources.iter().zip(threads) {
            values.push(match (bytes, thread) {
                (_, Some(thread)) => Some(thread.join().expect("its panics are caught")? as Value),
                (Some(bytes), None) => Some(read(part, bytes)? as Value),
                (None, None) => None,
            });
        }
        Ok(values)
    })
}

/// The parts of a snapshot that nothing has claimed yet.
struct Unread<'a> {
    parts: &'a Parts,
    bytes: BTreeMap<&'a str, &'a [u8]>,
}

impl<'a> Unread<'a> {
    /// The bytes of `part`, under any of its keys.
    fn take_current(&mut self, part: &Part) -> Result<Option<&'a [u8]>, LoadError> {
        let mut found = self.bytes.remove(part.key);
        for (key, how) in &self.parts.retired {
            if matches!(how, Retired::SameAs(first) if *first == part.key)
                && let Some(again) = self.bytes.remove(key)
            {
                match found {
                    None | Some([]) => found = Some(again),
                    Some(first) if again.is_empty() || again == first => {}
                    Some(_) => {
                        let cause = format!("`{}` holds other values of the same type", part.key);
                        return Err(LoadError::Part { part: (*key).to_owned(), cause });
                    }
                }
            }
        }
        Ok(match found {
            Some([]) => part.is_component.then_some(NO_ROWS),
            found => found,
        })
    }

    /// Adds to `held` all that migrates into the type `target`, by any number of steps.
    fn migrate_into(
        &mut self,
        target: TypeId,
        held: Option<Value>,
    ) -> Result<Option<Value>, LoadError> {
        self.follow(&mut vec![target], held)
    }

    /// `chain` holds the types on the way to a saved one, and ends in the one to migrate into.
    fn follow(
        &mut self,
        chain: &mut Vec<TypeId>,
        mut held: Option<Value>,
    ) -> Result<Option<Value>, LoadError> {
        for merges in [false, true] {
            for (key, how) in &self.parts.retired {
                if let Retired::Migrated(migration) = how
                    && migration.merges == merges
                    && chain.last() == Some(&migration.into)
                    && let Some(old) = self.take_old(key, migration, chain)?
                {
                    held = Some(for_part(key, || (migration.convert)(old, held))?);
                }
            }
        }
        Ok(held)
    }

    /// What a migration starts from: its own key's value, and what older keys have become.
    fn take_old(
        &mut self,
        key: &str,
        migration: &Migration,
        chain: &mut Vec<TypeId>,
    ) -> Result<Option<Value>, LoadError> {
        let bytes = self.bytes.remove(key).filter(|bytes| !bytes.is_empty());
        let own = bytes.map(|bytes| for_part(key, || (migration.read)(bytes))).transpose()?;
        // What leads to a type that is still saved stays there.
        let is_link = |from: &TypeId| {
            !chain.contains(from) && self.parts.iter().all(|part| part.type_id != *from)
        };
        let Some(from) = migration.from.filter(is_link) else { return Ok(own) };
        chain.push(from);
        let old = self.follow(chain, own);
        chain.pop();
        old
    }
}
