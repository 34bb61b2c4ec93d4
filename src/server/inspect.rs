//! The inspector: a snapshot of components and resources, by reflection.
//!
//! It sees every type that derives `Reflect` and is registered with `App::register_type`. A
//! snapshot is bounded, whatever is asked for, and says when it was cut.

mod value;

use std::any::TypeId;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::reflect::{AppTypeRegistry, ReflectComponent};
use bevy_reflect::{TypeInfo, TypeRegistry};
use bevy_utils::prelude::DebugName;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::shared::{Refusal, Shared};
use crate::{InputError, SimClock, SimId, SimIds, TickCounter};
use value::ValueWalker;

const DEEPEST: usize = 32;
const MOST_ENTITIES: usize = 100_000;

#[derive(Deserialize, Debug)]
#[serde(default)]
pub(super) struct Request {
    /// The types to show, by short name or whole path. With none, every type is shown.
    types: Vec<String>,
    /// The fields of structs to show. With none, every field is shown.
    fields: Vec<String>,
    /// If this is given, only these entities are shown, and no resources.
    ids: Option<Vec<SimId>>,
    max_depth: usize,
    /// The most entities to show.
    limit: usize,
}

impl Default for Request {
    fn default() -> Self {
        Self { types: Vec::new(), fields: Vec::new(), ids: None, max_depth: 6, limit: 100 }
    }
}

/// A component or resource that reflection can read.
#[derive(Clone, Copy)]
struct Type {
    /// The type's short name, or its whole path if another type has the same short name.
    name: &'static str,
    info: &'static TypeInfo,
    type_id: TypeId,
    /// The type's id in the world, which is `None` until the world has used the type.
    id: Option<ComponentId>,
}

impl Type {
    fn fields(&self) -> &'static [&'static str] {
        self.info.as_struct().map_or(&[], |info| info.field_names())
    }
}

/// Answers a request that has come as JSON.
pub(super) async fn answer(shared: &Shared, request: &Value) -> Result<Value, Refusal> {
    let request: Request = crate::input::read(request)?;
    shared.read(move |world| request.snapshot(world)).await
}

fn readable_types(world: &World, registry: &TypeRegistry) -> Vec<Type> {
    let mut types: Vec<Type> = (registry.iter())
        .filter_map(|registration| {
            let (info, type_id) = (registration.type_info(), registration.type_id());
            let id = world.components().get_id(type_id);
            let name = info.type_path_table().short_path();
            (id.is_some() || registration.contains::<ReflectComponent>()).then_some(Type {
                name,
                info,
                type_id,
                id,
            })
        })
        .collect();
    types.sort_by_key(|kind| (kind.name, kind.info.type_path()));
    for namesakes in types.chunk_by_mut(|a, b| a.name == b.name).filter(|group| group.len() > 1) {
        namesakes.iter_mut().for_each(|kind| kind.name = kind.info.type_path());
    }
    types
}

fn find_type(name: &str, known: &[Type], world: &World) -> Result<Type, InputError> {
    if let Some(found) =
        known.iter().find(|kind| kind.name == name || kind.info.type_path() == name)
    {
        return Ok(*found);
    }
    let namesakes = known.iter().filter(|kind| kind.info.type_path_table().short_path() == name);
    let namesakes: Vec<&str> = namesakes.map(|kind| kind.name).collect();
    let has_name = |debug_name: DebugName| {
        debug_name.to_string() == name || debug_name.shortname().to_string() == name
    };
    Err(if !namesakes.is_empty() {
        InputError::new(format!("`{name}` could be `{}`", namesakes.join("` or `")))
    } else if world.components().iter_registered().any(|(_, info)| has_name(info.name())) {
        InputError::new(format!("`{name}` needs `#[derive(Reflect)]` and `App::register_type`"))
    } else {
        InputError::unknown("type", name, known.iter().map(|kind| kind.name))
    })
}

impl Request {
    pub(super) fn for_entities(ids: Vec<SimId>) -> Self {
        Self { limit: ids.len(), ids: Some(ids), ..Self::default() }
    }

    fn choose_types(
        &self,
        world: &World,
        registry: &TypeRegistry,
    ) -> Result<Vec<Type>, InputError> {
        let known = readable_types(world, registry);
        let mut types: Vec<Type> = Vec::new();
        for (index, name) in self.types.iter().enumerate() {
            let found = find_type(name, &known, world)
                .map_err(|error| error.under(index).under("types"))?;
            if !types.iter().any(|kind| kind.type_id == found.type_id) {
                types.push(found);
            }
        }
        if self.types.is_empty() {
            types = known;
        }
        let mut fields: Vec<&str> = types.iter().flat_map(Type::fields).copied().collect();
        fields.sort_unstable();
        fields.dedup();
        if let Some(index) = self.fields.iter().position(|field| !fields.contains(&field.as_str()))
        {
            let error = InputError::unknown("field", &self.fields[index], fields);
            return Err(error.under(index).under("fields"));
        }
        if self.types.is_empty() && !self.fields.is_empty() {
            types.retain(|kind| {
                self.fields.iter().any(|name| kind.fields().contains(&name.as_str()))
            });
        }
        Ok(types)
    }

    /// The entities that have any of `components`: the simulation's by id, and then the others.
    fn choose_entities(&self, world: &World, components: &[ComponentId]) -> Vec<Entity> {
        let has_any = |archetype: &bevy_ecs::archetype::Archetype| {
            components.iter().any(|&id| archetype.contains(id))
        };
        let mut entities: Vec<Entity> = match &self.ids {
            Some(ids) => (ids.iter().filter_map(|&id| world.resource::<SimIds>().entity(id)))
                .filter(|&entity| has_any(world.entity(entity).archetype()))
                .collect(),
            None => (world.archetypes().iter().filter(|archetype| has_any(archetype)))
                .flat_map(|archetype| archetype.entities().iter().map(|member| member.id()))
                .collect(),
        };
        let id = |entity| world.get::<SimId>(entity).map_or(u64::MAX, |id| id.get());
        entities.sort_by_cached_key(|&entity| (id(entity), entity.index_u32()));
        entities.dedup();
        entities
    }

    pub(super) fn snapshot(&self, world: &World) -> Result<Value, InputError> {
        let registry = world.resource::<AppTypeRegistry>().read();
        let types = self.choose_types(world, &registry)?;
        let mut walker =
            ValueWalker::new(world, &registry, &self.fields, self.max_depth.min(DEEPEST));
        let show = |walker: &mut ValueWalker, entity, kind: &Type| {
            Some((kind.name.to_owned(), walker.show(world.get_reflect(entity, kind.type_id).ok()?)))
        };

        let resource_entity = |kind: &Type| world.resource_entities().get(kind.id?);
        let (resources, components): (Vec<Type>, Vec<Type>) =
            types.into_iter().partition(|kind| resource_entity(kind).is_some());
        let resources: Map<String, Value> = (resources.iter().filter(|_| self.ids.is_none()))
            .filter_map(|kind| show(&mut walker, resource_entity(kind)?, kind))
            .collect();

        let marker = TypeId::of::<bevy_ecs::resource::IsResource>();
        let ids =
            components.iter().filter(|kind| kind.type_id != marker).filter_map(|kind| kind.id);
        let matched = self.choose_entities(world, &ids.collect::<Vec<_>>());
        let mut entities = Vec::new();
        for &entity in matched.iter().take(self.limit.min(MOST_ENTITIES)) {
            if walker.is_spent() {
                break;
            }
            let has = |kind: &&Type| kind.id.is_some_and(|id| world.entity(entity).contains_id(id));
            let shown: Map<String, Value> = components
                .iter()
                .filter(has)
                .filter_map(|kind| show(&mut walker, entity, kind))
                .collect();
            let (id, name) = (world.get::<SimId>(entity), world.get::<Name>(entity));
            entities.push(json!({ "id": id, "name": name.map(Name::as_str), "components": shown }));
        }
        let mut snapshot = json!({
            "frame": world.resource::<SimClock>().frame_index(),
            "tick": world.resource::<TickCounter>().count(),
            "matched": matched.len(),
            "truncated": walker.was_cut() || entities.len() < matched.len(),
        });
        (snapshot["resources"], snapshot["entities"]) = (resources.into(), entities.into());
        Ok(snapshot)
    }
}
