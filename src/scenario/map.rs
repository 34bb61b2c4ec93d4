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

    /// How many cells past the sides of its bounds can be inspected, so as to build there.
    fn margin(&self) -> u8 {
        0
    }

    /// What it can be coloured by. Pictures take the first.
    fn layers(&self, world: &World) -> Vec<Layer>;

    /// Draws one of its `layers` on `deck` into `raster`, which covers the bounds and starts out
    /// as [`Ground::Void`].
    fn draw(&self, world: &World, layer: &str, deck: i32, raster: &mut Raster);

    /// What there is at a cell, and what can be done there.
    fn inspect(&self, _world: &World, _at: [i32; 3]) -> Inspection {
        Inspection::default()
    }

    /// The readings of one of the entities that [`inspect`](Self::inspect) lists.
    fn entity_readings(&self, _world: &World, _id: SimId) -> Map<String, Value> {
        Map::new()
    }

    /// The entities that a search can find on this map, each with its name and its position.
    fn named<'w>(&self, _world: &'w World) -> Vec<(SimId, &'w str, [i32; 3])> {
        Vec::new()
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
    /// Whether the dashboard spreads the colours logarithmically, however narrow the range is.
    #[serde(skip)]
    pub logarithmic: bool,
}

impl Layer {
    /// A layer whose colours cover at least `range`.
    pub fn new(name: impl Into<String>, unit: impl Into<String>, range: [f32; 2]) -> Self {
        Self { name: name.into(), unit: unit.into(), range, logarithmic: false }
    }

    /// Suits a quantity whose everyday values differ by orders of magnitude.
    #[must_use]
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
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
    /// A shut door, or a street that has been closed.
    Shut = 3,
    /// An open door.
    Passage = 4,
    /// A way to another deck.
    Hatch = 5,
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
    /// For a layer that flows, the way it goes in each cell: 0 for none, or from 1 to
    /// [`DIRECTIONS`](Self::DIRECTIONS) for that share of a turn from x toward y. Other layers leave it empty.
    pub directions: Vec<u8>,
}

impl Raster {
    /// A raster covers at most this many columns and rows together, so that a map with one
    /// far-off cell takes no more memory than a full one.
    const MOST_CELLS: usize = 1 << 24;

    /// How many directions there are.
    pub const DIRECTIONS: u8 = 240;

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
            directions: Vec::new(),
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

    /// Says which way the layer flows in a cell, unless that is outside. The dashboard draws an arrow.
    pub fn set_direction(&mut self, at: [i32; 2], [x, y]: [f32; 2]) {
        if let Some(index) = self.index(at) {
            let steps = libm::atan2f(y, x) / std::f32::consts::TAU * f32::from(Self::DIRECTIONS);
            self.directions.resize(self.values.len(), 0);
            self.directions[index] =
                (steps.round() as i32 - 1).rem_euclid(Self::DIRECTIONS.into()) as u8 + 1;
        }
    }

    /// The range of `layer`, widened to the values here.
    pub fn range(&self, layer: &Layer) -> [f32; 2] {
        self.values
            .iter()
            .fold(layer.range, |[low, high], &value| [low.min(value), high.max(value)])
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
    /// The command that takes it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<AnyCommand>,
    /// The actions of a group are folded into one button of this name, until that is pressed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl Action {
    /// A button that sends `command`.
    pub fn new(label: impl Into<String>, command: impl Into<AnyCommand>) -> Self {
        Self { label: label.into(), command: command.into(), undo: None, group: None }
    }

    /// Sets the command that the dashboard's Undo sends after this one.
    #[must_use]
    pub fn with_undo(self, undo: impl Into<AnyCommand>) -> Self {
        Self { undo: Some(undo.into()), ..self }
    }

    /// Puts it in a group, such as `"Add gas"`.
    #[must_use]
    pub fn in_group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }
}
