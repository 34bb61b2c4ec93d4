//! Entity references in saved values. An `Entity` in a field marked `#[entities]` is written as
//! its target's stable id.

use bevy_ecs::entity::EntityMapper;
use bevy_ecs::prelude::*;

use crate::runtime::state::id::{SimId, SimIds};

/// Turns an entity into the bits of its id, or back.
struct Mapper<'a> {
    world: &'a World,
    map: fn(Entity, &World) -> Option<Entity>,
}

impl EntityMapper for Mapper<'_> {
    fn get_mapped(&mut self, source: Entity) -> Entity {
        (self.map)(source, self.world).unwrap_or(Entity::PLACEHOLDER)
    }

    fn set_mapped(&mut self, _: Entity, _: Entity) {}
}

/// A copy of `value` whose entities hold the bits of their targets' ids. A target that is gone, or
/// outside the simulation, becomes `Entity::PLACEHOLDER`.
pub(crate) fn with_ids<C: Component + Clone>(value: &C, world: &World) -> C {
    let mut copy = value.clone();
    C::map_entities(&mut copy, &mut Mapper { world, map: to_id });
    copy
}

/// Points the references of a value that was read from a save at the entities of `world`.
pub(crate) fn with_entities<C: Component>(mut value: C, world: &World) -> C {
    C::map_entities(&mut value, &mut Mapper { world, map: to_entity });
    value
}

fn to_id(entity: Entity, world: &World) -> Option<Entity> {
    Entity::try_from_bits(id_to_bits(*world.get::<SimId>(entity)?)?)
}

fn to_entity(saved: Entity, world: &World) -> Option<Entity> {
    world.resource::<SimIds>().entity(bits_to_id(saved))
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
