//! A street map as it is saved and hashed. Each map has exactly one such form.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cell, MapSizeError, StreetMap};

#[derive(Serialize, Deserialize)]
#[serde(rename = "StreetMap", deny_unknown_fields)]
struct Saved {
    width: u32,
    height: u32,
    /// A bit for each cell, row by row, lowest bit first. The last byte is filled with zeros.
    #[serde(with = "serde_bytes")]
    open: Vec<u8>,
}

impl Serialize for StreetMap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (width, height) = (self.width(), self.height());
        let mut open = vec![0; (width * height).div_ceil(8) as usize];
        for y in 0..height {
            for x in 0..width {
                let bit = (y * width + x) as usize;
                open[bit / 8] |= u8::from(self.is_open(Cell::new(x, y))) << (bit % 8);
            }
        }
        Saved { width, height, open }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StreetMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved { width, height, open } = Saved::deserialize(deserializer)?;
        MapSizeError::check(width.into(), height.into()).map_err(D::Error::custom)?;
        let cells = (width * height) as usize;
        let (needed, found) = (cells.div_ceil(8), open.len());
        if found != needed {
            return Err(D::Error::custom(format_args!(
                "a street map of {width} by {height} takes {needed} bytes, but has {found}"
            )));
        }
        let is_set = |bit: usize| open[bit / 8] >> (bit % 8) & 1 == 1;
        if (cells..8 * needed).any(is_set) {
            return Err(D::Error::custom("a street map has open cells past its last row"));
        }
        Self::from_fn(width, height, |cell| is_set((cell.y * width + cell.x) as usize))
            .map_err(D::Error::custom)
    }
}
