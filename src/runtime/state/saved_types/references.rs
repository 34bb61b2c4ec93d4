//! Entity references in saved values. An `Entity` in a field marked `#[entities]` is written as
//! its target's stable id.

use bevy_ecs::entity::EntityMapper;
use bevy_ecs::prelude::*;

use super::Savable;
use crate::runtime::state::id::{SimId, SimIds};

/// Maps entities with a function.
struct Mapper<F>(F);

impl<F: Fn(Entity) -> Option<Entity>> EntityMapper for Mapper<F> {
    fn get_mapped(&mut self, source: Entity) -> Entity {
        (self.0)(source).unwrap_or(Entity::PLACEHOLDER)
    }

    fn set_mapped(&mut self, _: Entity, _: Entity) {}
}

/// A copy of `value` whose entities hold the bits of their targets' ids. A target that is gone, or
/// outside the simulation, becomes `Entity::PLACEHOLDER`.
pub(super) fn with_ids<C: Savable>(value: &C, world: &World) -> C {
    let mut copy = value.clone();
    let to_id = |entity| Entity::try_from_bits(id_to_bits(*world.get::<SimId>(entity)?)?);
    C::map_entities(&mut copy, &mut Mapper(to_id));
    copy
}

pub(super) fn with_entities<C: Savable>(mut value: C, ids: &SimIds) -> C {
    C::map_entities(&mut value, &mut Mapper(|entity: Entity| ids.entity(bits_to_id(entity))));
    value
}

/// The low half of an entity's bits is never 0, and is 1 in the placeholder. So it takes the id's
/// low 31 bits under a set top bit, and the high half takes the rest.
fn id_to_bits(id: SimId) -> Option<u64> {
    (id.get() != 0).then(|| (id.get() >> 31) << 32 | 1 << 31 | id.get() & 0x7fff_ffff)
}

fn bits_to_id(entity: Entity) -> SimId {
    let bits = entity.to_bits();
    SimId::from_raw(if bits & 1 << 31 == 0 { 0 } else { (bits >> 32) << 31 | bits & 0x7fff_ffff })
}
