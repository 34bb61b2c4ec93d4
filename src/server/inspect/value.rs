//! A reflected value as JSON, cut off at a depth and at a size.

use std::collections::BTreeSet;

use bevy_ecs::prelude::{Entity, Name, World};
use bevy_reflect::enums::{Enum, VariantType};
use bevy_reflect::{PartialReflect, Reflect, ReflectRef, ReflectSerialize, TypeRegistry};
use serde_json::{Value, json};

use crate::SimId;

/// The most values in one snapshot. This bounds the time for which the world stands still.
const MOST_VALUES: usize = 250_000;
/// The most items that are shown of one list or map.
const MOST_ITEMS: usize = 1024;

/// Turns the values of one snapshot into JSON, counting them all against one limit.
pub(super) struct ValueWalker<'a> {
    world: &'a World,
    registry: &'a TypeRegistry,
    fields: BTreeSet<&'a str>,
    max_depth: usize,
    values_left: usize,
    cut: bool,
}

impl<'a> ValueWalker<'a> {
    pub(super) fn new(
        world: &'a World,
        registry: &'a TypeRegistry,
        fields: &'a [String],
        max_depth: usize,
    ) -> Self {
        let fields = fields.iter().map(String::as_str).collect();
        Self { world, registry, fields, max_depth, values_left: MOST_VALUES, cut: false }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.values_left == 0
    }

    /// Whether anything was left out for its size.
    pub(super) fn was_cut(&self) -> bool {
        self.cut
    }

    /// Shows a whole component or resource.
    pub(super) fn show(&mut self, value: &dyn Reflect) -> Value {
        self.value(value.as_partial_reflect(), 0)
    }

    fn value(&mut self, value: &dyn PartialReflect, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if let Some(name) = value.try_downcast_ref::<Name>() {
            return name.as_str().into();
        }
        match value.reflect_ref() {
            ReflectRef::Opaque(_) => self.opaque(value),
            ReflectRef::Enum(variant) if variant.variant_type() == VariantType::Unit => {
                if is_option(variant) { Value::Null } else { variant.variant_name().into() }
            }
            // A number in a wrapper is shown wherever a bare one would be.
            _ if depth >= self.max_depth || self.is_spent() => match wrapped(value) {
                Some(inner) if matches!(inner.reflect_ref(), ReflectRef::Opaque(_)) => {
                    self.opaque(inner)
                }
                _ => {
                    self.cut |= self.is_spent();
                    format!("<{}>", value.reflect_short_type_path()).into()
                }
            },
            _ if let Some(inner) = wrapped(value) => self.value(inner, depth + 1),
            ReflectRef::Struct(structure) => {
                let all = depth > 0 || self.fields.is_empty();
                let fields: Vec<_> = structure
                    .iter_fields()
                    .filter(|(name, _)| all || self.fields.contains(name))
                    .collect();
                fields
                    .into_iter()
                    .map(|(name, field)| (name, self.value(field, depth + 1)))
                    .collect()
            }
            ReflectRef::TupleStruct(tuple) => self.list(tuple.iter_fields(), depth),
            ReflectRef::Tuple(tuple) => self.list(tuple.iter_fields(), depth),
            ReflectRef::List(list) => self.list(list.iter(), depth),
            ReflectRef::Array(array) => self.list(array.iter(), depth),
            ReflectRef::Set(set) => self.list(set.iter(), depth),
            ReflectRef::Map(map) => {
                self.cut |= map.len() > MOST_ITEMS;
                let entries = map.iter().take(MOST_ITEMS).map(|(key, item)| {
                    let key = self.value(key, depth + 1);
                    let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                    (key, self.value(item, depth + 1))
                });
                entries.collect()
            }
            ReflectRef::Enum(variant) => {
                json!({ variant.variant_name(): self.variant(variant, depth) })
            }
            #[allow(unreachable_patterns, reason = "Bevy's `reflect_functions` adds a variant")]
            _ => self.opaque(value),
        }
    }

    fn variant(&mut self, variant: &dyn Enum, depth: usize) -> Value {
        let mut fields = variant.iter_fields();
        match variant.variant_type() {
            VariantType::Struct => fields
                .map(|field| {
                    (field.name().unwrap_or_default(), self.value(field.value(), depth + 1))
                })
                .collect(),
            _ if variant.field_len() == 1 => {
                fields.next().map(|field| self.value(field.value(), depth + 1)).into()
            }
            _ => self.list(fields.map(|field| field.value()), depth),
        }
    }

    fn list<'v>(
        &mut self,
        mut items: impl Iterator<Item = &'v dyn PartialReflect>,
        depth: usize,
    ) -> Value {
        let shown =
            items.by_ref().take(MOST_ITEMS).map(|item| self.value(item, depth + 1)).collect();
        self.cut |= items.next().is_some();
        shown
    }

    fn opaque(&self, value: &dyn PartialReflect) -> Value {
        if let Some(&entity) = value.try_downcast_ref::<Entity>() {
            return self
                .world
                .get::<SimId>(entity)
                .map_or_else(|| entity.to_string().into(), |id| id.get().into());
        }
        // An `f32` is widened by way of text, so that 0.1 stays 0.1. A number that is not finite is
        // shown as text: JSON has no NaN, and that is just what someone may be looking for.
        let single =
            value.try_downcast_ref::<f32>().and_then(|number| number.to_string().parse().ok());
        if let Some(number) = single.or(value.try_downcast_ref::<f64>().copied()) {
            return if f64::is_finite(number) { number.into() } else { number.to_string().into() };
        }
        let serialised = value.try_as_reflect().and_then(|value| {
            let serialise = self.registry.get_type_data::<ReflectSerialize>(value.type_id())?;
            serialise.serialize(value, serde_json::value::Serializer).ok()
        });
        serialised.unwrap_or_else(|| format!("{value:?}").into())
    }
}

fn is_option(value: &dyn Enum) -> bool {
    value.reflect_type_path().starts_with("core::option::Option<")
}

/// What a newtype or a `Some` holds.
fn wrapped(value: &dyn PartialReflect) -> Option<&dyn PartialReflect> {
    match value.reflect_ref() {
        ReflectRef::TupleStruct(tuple) if tuple.field_len() == 1 => tuple.field(0),
        ReflectRef::Enum(variant) if is_option(variant) => variant.field_at(0),
        _ => None,
    }
}
