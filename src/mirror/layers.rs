//! Mirrored layers of a map, such as a station's pressure.

use std::sync::{Arc, Mutex};

use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;

use super::MirrorSystems;
use super::state::{Change, Moment, Source};
use crate::runtime::pool::lock;
use crate::runtime::save::assembly::Column;
use crate::scenario::{Ground, Layer, MapViews, Mark, Raster};

/// Names one layer of one deck of a map.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LayerKey {
    /// The [`MapView::name`](crate::scenario::MapView::name), such as `"station"`.
    pub view: String,
    /// The layer's name, such as `"pressure"`.
    pub layer: String,
    /// The deck; 0 on a map with one.
    pub deck: i32,
}

impl LayerKey {
    /// The layer on deck 0.
    pub fn new(view: impl Into<String>, layer: impl Into<String>) -> Self {
        Self { view: view.into(), layer: layer.into(), deck: 0 }
    }

    /// The same layer on another deck.
    #[must_use]
    pub fn on_deck(self, deck: i32) -> Self {
        Self { deck, ..self }
    }
}

/// A layer, as the presentation clock has reached it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MirroredLayer {
    /// Its unit and its usual range.
    pub layer: Layer,
    /// Its cells and marks.
    pub raster: Raster,
    /// The indices of the cells that have changed in this frame, some perhaps twice. If the
    /// raster is new or has another size, they are all of them.
    pub changed: Vec<usize>,
}

/// The mirrored layers. They are drawn again after each tick, command and load.
#[derive(Resource, Debug)]
pub struct Layers {
    wanted: Arc<Mutex<Vec<LayerKey>>>,
    shown: Vec<(LayerKey, MirroredLayer)>,
}

impl Layers {
    /// The layer, unless it is not mirrored, has not arrived, or the world has no such map.
    pub fn get(&self, key: &LayerKey) -> Option<&MirroredLayer> {
        self.shown.iter().find_map(|(other, layer)| (other == key).then_some(layer))
    }

    /// Mirrors these layers from now on, and no others.
    pub fn choose(&self, keys: impl IntoIterator<Item = LayerKey>) {
        *lock(&self.wanted) = keys.into_iter().collect();
    }
}

pub(super) fn set_up(app: &mut App, keys: Vec<LayerKey>) -> Box<dyn Source> {
    let wanted = Arc::new(Mutex::new(keys));
    let forget_changes = |mut layers: ResMut<Layers>| {
        let shown = &mut layers.bypass_change_detection().shown;
        shown.iter_mut().for_each(|(_, layer)| layer.changed.clear());
    };
    app.insert_resource(Layers { wanted: wanted.clone(), shown: Vec::new() })
        .add_systems(PreUpdate, forget_changes.before(MirrorSystems));
    Box::new(Drawn { wanted, sent: Vec::new() })
}

struct Drawn {
    wanted: Arc<Mutex<Vec<LayerKey>>>,
    /// Each wanted layer, with what the window has of it.
    sent: Vec<(LayerKey, Option<(Layer, Raster)>)>,
}

enum Patch {
    Gone,
    Whole(Layer, Raster),
    Cells(Vec<(usize, Ground, f32)>, Option<Vec<Mark>>),
}

fn draw(world: &World, key: &LayerKey, is_new: bool) -> Option<(Layer, Raster)> {
    let (view, bounds) = MapViews::of(world).find(|(view, _)| view.name() == key.view)?;
    let layers = view.layers(world);
    let Some(layer) = layers.iter().find(|layer| layer.name == key.layer) else {
        if is_new {
            let names: Vec<&str> = layers.iter().map(|layer| &*layer.name).collect();
            let (view, layer, names) = (&key.view, &key.layer, names.join(", "));
            tracing::warn!("the map `{view}` has no layer `{layer}` to mirror; it has {names}");
        }
        return None;
    };
    Some((layer.clone(), Raster::draw(view, world, bounds, &key.layer, key.deck)))
}

fn difference(old: Option<&(Layer, Raster)>, new: Option<&(Layer, Raster)>) -> Option<Patch> {
    let shape = |raster: &Raster| (raster.origin, raster.width, raster.height);
    match (old, new) {
        (old, None) => old.map(|_| Patch::Gone),
        (Some((was, old)), Some((layer, new))) if was == layer && shape(old) == shape(new) => {
            // A cell with no value has NaN, which only its bits can compare.
            let bits =
                |raster: &Raster, at: usize| (raster.ground[at], raster.values[at].to_bits());
            let changed = (0..new.values.len()).filter(|&at| bits(old, at) != bits(new, at));
            let cells: Vec<_> = changed.map(|at| (at, new.ground[at], new.values[at])).collect();
            let marks = (old.marks != new.marks).then(|| new.marks.clone());
            (!cells.is_empty() || marks.is_some()).then_some(Patch::Cells(cells, marks))
        }
        (_, Some((layer, raster))) => Some(Patch::Whole(layer.clone(), raster.clone())),
    }
}

impl Source for Drawn {
    fn name(&self) -> &'static str {
        "a map's layer"
    }

    fn capture(&mut self, world: &mut World, moment: &mut Moment) -> Option<Box<dyn Change>> {
        let wanted = lock(&self.wanted).clone();
        let known = |key: &LayerKey| self.sent.iter().any(|(sent, _)| sent == key);
        // All are drawn before anything is noted as sent, since a view may panic.
        let due = wanted.iter().filter(|key| moment.is_eventful || !known(key));
        let drawn: Vec<_> = due.map(|key| (key.clone(), draw(world, key, !known(key)))).collect();
        let dropped = self.sent.extract_if(.., |(key, _)| !wanted.contains(key));
        let mut patches: Vec<_> = dropped.map(|(key, _)| (key, Patch::Gone)).collect();
        for (key, new) in drawn {
            let old = self.sent.extract_if(.., |(sent, _)| *sent == key).next();
            let patch = difference(old.and_then(|(_, old)| old).as_ref(), new.as_ref());
            patches.extend(patch.map(|patch| (key.clone(), patch)));
            self.sent.push((key, new));
        }
        (!patches.is_empty()).then(|| Box::new(Patches(patches)) as _)
    }
}

struct Patches(Vec<(LayerKey, Patch)>);

impl Change for Patches {
    fn apply(self: Box<Self>, world: &mut World, _: &mut Vec<Column>) {
        let shown = &mut world.resource_mut::<Layers>().into_inner().shown;
        for (key, patch) in self.0 {
            let old = shown.extract_if(.., |(other, _)| *other == key).next();
            match (patch, old) {
                (Patch::Whole(layer, raster), _) => {
                    let changed = (0..raster.values.len()).collect();
                    shown.push((key, MirroredLayer { layer, raster, changed }));
                }
                (Patch::Cells(cells, marks), Some((key, mut layer))) => {
                    for (at, ground, value) in cells {
                        (layer.raster.ground[at], layer.raster.values[at]) = (ground, value);
                        layer.changed.push(at);
                    }
                    marks.into_iter().for_each(|marks| layer.raster.marks = marks);
                    shown.push((key, layer));
                }
                (Patch::Gone | Patch::Cells(..), _) => {}
            }
        }
    }
}
