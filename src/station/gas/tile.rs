//! What a cell is made of, and the character that stands for it in maps.

use bevy_reflect::Reflect;
use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What a cell is made of. In files it is its [`glyph`](Self::glyph).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect)]
#[non_exhaustive]
pub enum Tile {
    /// Outside the station. Gas that reaches it is vented.
    #[default]
    Space,
    /// Lets nothing through, and reads as empty.
    Wall,
    /// Open on its four sides.
    Floor,
    /// Keeps its own gas, and is in no zone.
    ShutDoor,
    /// Behaves as floor.
    OpenDoor,
    /// Floor that is also open to a hatch right above or below.
    Hatch,
    /// Behaves as floor, and lets nothing up or down.
    ShutHatch,
}

impl Tile {
    /// The tile that a map's character stands for.
    pub const fn from_glyph(glyph: char) -> Option<Self> {
        Some(match glyph {
            ' ' => Self::Space,
            '#' => Self::Wall,
            '.' => Self::Floor,
            'D' => Self::ShutDoor,
            'O' => Self::OpenDoor,
            'H' => Self::Hatch,
            'h' => Self::ShutHatch,
            _ => return None,
        })
    }

    /// The character that stands for this tile in a map.
    pub const fn glyph(self) -> char {
        match self {
            Self::Space => ' ',
            Self::Wall => '#',
            Self::Floor => '.',
            Self::ShutDoor => 'D',
            Self::OpenDoor => 'O',
            Self::Hatch => 'H',
            Self::ShutHatch => 'h',
        }
    }

    /// Whether the cell has air of its own: floors, doors and hatches do.
    pub const fn holds_gas(self) -> bool {
        !matches!(self, Self::Space | Self::Wall)
    }

    /// Whether gas flows through the cell, which makes it part of a zone.
    pub const fn is_open(self) -> bool {
        matches!(self, Self::Floor | Self::OpenDoor | Self::Hatch | Self::ShutHatch)
    }

    /// Whether it is a door or a hatch, open or shut.
    pub const fn is_door(self) -> bool {
        matches!(self, Self::ShutDoor | Self::OpenDoor | Self::Hatch | Self::ShutHatch)
    }

    /// This door or hatch when it is open. Any other tile stays as it is.
    #[must_use]
    pub const fn opened(self) -> Self {
        match self {
            Self::ShutDoor => Self::OpenDoor,
            Self::ShutHatch => Self::Hatch,
            other => other,
        }
    }

    /// This door or hatch when it is shut. Any other tile stays as it is.
    #[must_use]
    pub const fn shut(self) -> Self {
        match self {
            Self::OpenDoor => Self::ShutDoor,
            Self::Hatch => Self::ShutHatch,
            other => other,
        }
    }
}

impl Serialize for Tile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_char(self.glyph())
    }
}

impl<'de> Deserialize<'de> for Tile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().ok().and_then(Self::from_glyph).ok_or_else(|| {
            let tiles = r##"a tile: "#", ".", "D", "O", "H", "h" or " ""##;
            D::Error::invalid_value(Unexpected::Str(&text), &tiles)
        })
    }
}
