//! How a simulation shows itself as a map, to pictures and the dashboard alike.

use bevy_ecs::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{AnyCommand, SimId};

/// A grid that can be drawn and inspected. Positions are `[x, y, deck]`.
pub trait MapView: Send + Sync + 'static {
    /// Tells it from other views, such as `"station"`.
    fn name(&self) -> &'static str;

    /// The box around the map, or `None` if this world has no such map.
    fn bounds(&self, world: &World) -> Option<MapBounds>;

    /// What it can be coloured by. Pictures take the first.
    fn layers(&self, world: &World) -> Vec<Layer>;

    /// Draws one of its `layers` on `deck` into `raster`, which covers the bounds and starts out
    /// as [`Ground::Void`].
    fn draw(&self, world: &World, layer: &str, deck: i32, raster: &mut Raster);

    /// What there is at a cell, and what can be done there.
    fn inspect(&self, _world: &World, _at: [i32; 3]) -> Inspection {
        Inspection::default()
    }
}

/// The views that plugins have added.
#[derive(Resource, Default)]
pub struct MapViews(pub(super) Vec<Box<dyn MapView>>);

impl std::fmt::Debug for MapViews {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|view| view.name())).finish()
    }
}

impl MapViews {
    /// The views that `world` has a map for, each with its bounds.
    pub fn of(world: &World) -> impl Iterator<Item = (&dyn MapView, MapBounds)> {
        let views = world.get_resource::<Self>().into_iter().flat_map(|views| &views.0);
        views.filter_map(|view| Some((&**view, view.bounds(world)?)))
    }
}

/// A box of cells, corners included.
#[derive(Serialize, Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapBounds {
    /// The lowest x, y and deck.
    pub min: [i32; 3],
    /// The highest.
    pub max: [i32; 3],
}

/// A quantity that a map can be coloured by.
#[derive(Serialize, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layer {
    /// Its name, such as `"pressure"`.
    pub name: String,
    /// Its unit, such as `"kPa"`.
    pub unit: String,
    /// The lowest and highest values that the colours cover at least, so that an even map doesn't
    /// show its noise.
    pub range: [f32; 2],
}

impl Layer {
    /// A layer whose colours cover at least `range`.
    pub fn new(name: impl Into<String>, unit: impl Into<String>, range: [f32; 2]) -> Self {
        Self { name: name.into(), unit: unit.into(), range }
    }
}

/// What a cell is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
pub enum Ground {
    /// Nothing.
    #[default]
    Void = 0,
    /// A floor or a street.
    Open = 1,
    /// A wall or a building.
    Solid = 2,
    /// A shut door.
    Shut = 3,
    /// An open door or a hatch.
    Passage = 4,
}

/// Something that stands on a cell.
#[derive(Serialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// Its cell.
    pub at: [i32; 2],
    /// What it is, such as a thing's kind.
    pub kind: &'static str,
}

impl Mark {
    /// A mark of `kind` on the cell `at`.
    pub fn new(at: [i32; 2], kind: &'static str) -> Self {
        Self { at, kind }
    }
}

/// One layer of one deck, row by row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Raster {
    /// The x and y of its first cell.
    pub origin: [i32; 2],
    /// Its columns.
    pub width: usize,
    /// Its rows.
    pub height: usize,
    /// What each cell is made of.
    pub ground: Vec<Ground>,
    /// The layer's value in each cell; NaN where it has none.
    pub values: Vec<f32>,
    /// What stands on the cells.
    pub marks: Vec<Mark>,
}

impl Raster {
    /// A raster covers at most this many columns and rows together, so that a map with one
    /// far-off cell takes no more memory than a full one.
    const MOST_CELLS: usize = 1 << 24;

    /// Has `view` draw a layer of a deck.
    pub fn draw(
        view: &dyn MapView,
        world: &World,
        bounds: MapBounds,
        layer: &str,
        deck: i32,
    ) -> Self {
        let span = |axis: usize| bounds.max[axis].abs_diff(bounds.min[axis]) as usize + 1;
        let width = span(0).min(Self::MOST_CELLS);
        let height = span(1).min(Self::MOST_CELLS / width);
        let mut raster = Self {
            origin: [bounds.min[0], bounds.min[1]],
            width,
            height,
            ground: vec![Ground::Void; width * height],
            values: vec![f32::NAN; width * height],
            marks: Vec::new(),
        };
        view.draw(world, layer, deck, &mut raster);
        raster
    }

    /// Where a cell is in `ground` and `values`, unless it is outside.
    pub fn index(&self, [x, y]: [i32; 2]) -> Option<usize> {
        let column = usize::try_from(i64::from(x) - i64::from(self.origin[0])).ok()?;
        let row = usize::try_from(i64::from(y) - i64::from(self.origin[1])).ok()?;
        (column < self.width && row < self.height).then(|| row * self.width + column)
    }

    /// Sets a cell, unless it is outside.
    pub fn set(&mut self, at: [i32; 2], ground: Ground, value: Option<f32>) {
        if let Some(index) = self.index(at) {
            (self.ground[index], self.values[index]) = (ground, value.unwrap_or(f32::NAN));
        }
    }

    /// The range of `layer`, widened to the values here.
    pub fn range(&self, layer: &Layer) -> [f32; 2] {
        self.values.iter().fold(layer.range, |[low, high], &it| [low.min(it), high.max(it)])
    }
}

/// What is at a cell.
#[derive(Serialize, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Inspection {
    /// The cell's own readings.
    pub readings: Map<String, Value>,
    /// The entities on it, each with a label.
    pub entities: Vec<(SimId, String)>,
    /// What an operator may want to do there.
    pub actions: Vec<Action>,
}

/// A command with a label for its button.
#[derive(Serialize, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Action {
    /// Such as `"Open door"`.
    pub label: String,
    /// What the button sends.
    pub command: AnyCommand,
}

impl Action {
    /// A button that sends `command`.
    pub fn new(label: impl Into<String>, command: impl Into<AnyCommand>) -> Self {
        Self { label: label.into(), command: command.into() }
    }
}
