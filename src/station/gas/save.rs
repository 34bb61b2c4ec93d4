//! The saved form of an atmosphere, which is also what its hash is taken of.
//!
//! It is canonical. Chunks go by position, sleep is stored by cell, and chunks of space and planes
//! of zeros are left out. Zones, faces and pressures are worked out again on loading.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteArray;
use thiserror::Error;

use super::Atmosphere;
use super::air::{Air, MOST_HELD, Quantities};
use super::cells::{AREA, Cells};
use super::chunk::{Chunk, Plane};
use super::flow::FlowModel;
use super::grid::CellId;
use super::lanes::Portable;
use super::ledger::Ledger;
use super::prefetch::Prefetcher;
use super::pressure::compute_pressures;
use super::table::GasTable;
use super::tile::Tile;
use super::vent::as_outside;
use super::walls::Walls;
use super::wind::{WindField, Winds};
use crate::station::pos::Pos;

#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    table: Cow<'a, GasTable>,
    outside: Air,
    ledger: Cow<'a, Ledger>,
    #[serde(default, skip_serializing_if = "FlowModel::is_instant")]
    flow: FlowModel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    walls: Option<Walls>,
    #[serde(borrow)]
    chunks: Vec<SavedChunk<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SavedChunk<'a> {
    origin: Pos,
    /// The tiles' glyphs, in reading order.
    tiles: ByteArray<AREA>,
    awake: Cells,
    burning: Cells,
    sparks: Cells,
    #[serde(borrow)]
    planes: Vec<SavedPlane<'a>>,
    /// Three little-endian `f64`s for each cell, or nothing if all its air is still.
    #[serde(borrow, default, with = "serde_bytes", skip_serializing_if = "<[u8]>::is_empty")]
    wind: Cow<'a, [u8]>,
}

#[derive(Serialize, Deserialize)]
struct SavedPlane<'a> {
    /// 0 for the energy, or one more than a gas's index.
    quantity: u8,
    /// A little-endian `f64` for each cell.
    #[serde(borrow, with = "serde_bytes")]
    amounts: Cow<'a, [u8]>,
}

#[derive(Debug, Error)]
enum Invalid {
    #[error("the gas ledger has a sum that is not finite")]
    Ledger,
    #[error("the outside air has a gas that the table lacks")]
    Outside,
    #[error("the gas chunk at {0} {1}")]
    Chunk(Pos, &'static str),
}

fn to_le_bytes(numbers: &[f64]) -> Cow<'_, [u8]> {
    if cfg!(target_endian = "little") {
        Cow::Borrowed(bytemuck::cast_slice(numbers))
    } else {
        numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
    }
}

impl Chunk {
    /// The glyph of each cell's [`tile`](Self::tile), a whole kind at a time.
    fn glyphs(&self) -> [u8; AREA] {
        let mut glyphs = [Tile::Floor.glyph() as u8; AREA];
        for (cells, tile) in [
            (!(self.built | self.gas_cells()), Tile::Space),
            (self.built & !self.gas_cells(), Tile::Wall),
            (self.open & self.hatches, Tile::Hatch),
            (self.open & self.shut_hatches, Tile::ShutHatch),
            (self.doors, Tile::ShutDoor),
            (self.doors & self.open, Tile::OpenDoor),
        ] {
            cells.fill(&mut glyphs, tile.glyph() as u8);
        }
        glyphs
    }
}

impl Serialize for Atmosphere {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let chunks = self.grid.in_order().into_iter().map(|id| {
            let chunk = &self.grid.chunks[id];
            let planes = chunk.present.iter().zip(&chunk.planes);
            let planes = planes.filter(|(_, plane)| plane.0.iter().any(|&amount| amount != 0.0));
            SavedChunk {
                origin: chunk.origin,
                tiles: ByteArray::new(chunk.glyphs()),
                awake: self.zones.awake_cells(chunk),
                burning: chunk.burning,
                sparks: chunk.sparks,
                planes: planes
                    .map(|(at, plane)| SavedPlane {
                        quantity: at as u8,
                        amounts: to_le_bytes(&plane.0),
                    })
                    .collect(),
                wind: to_le_bytes(self.winds.field(id).map_or(&[], |field| field.as_flattened())),
            }
        });
        let (table, ledger) = (Cow::Borrowed(&self.table), Cow::Borrowed(&self.ledger));
        Saved {
            table,
            outside: self.outside,
            ledger,
            flow: self.flow,
            walls: self.walls(),
            chunks: chunks.collect(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Atmosphere {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer)?.restore().map_err(D::Error::custom)
    }
}

impl Saved<'_> {
    fn restore(self) -> Result<Atmosphere, Invalid> {
        if !self.ledger.is_finite() {
            return Err(Invalid::Ledger);
        } else if !self.table.covers(&self.outside) {
            return Err(Invalid::Outside);
        }
        let mut this = Atmosphere::new(self.table.into_owned());
        (this.outside, this.ledger) = (as_outside(&self.outside), self.ledger.into_owned());
        this.set_walls(self.walls);
        this.set_flow(self.flow);
        let Atmosphere { table, grid, fire, winds, .. } = &mut this;
        grid.pressures.reserve(self.chunks.len());
        let mut last = None;
        for saved in &self.chunks {
            let invalid = |what| Invalid::Chunk(saved.origin, what);
            if last.replace(saved.origin) >= Some(saved.origin) {
                return Err(invalid("is repeated or out of order"));
            }
            let id = grid.insert(saved.restore(table).map_err(invalid)?);
            let chunk = &grid.chunks[id];
            saved.restore_wind(id, chunk.open, winds).map_err(invalid)?;
            let (groups, pressures) = (chunk.gas_cells().groups(), &mut grid.pressures[id]);
            compute_pressures(Portable, (table, chunk), groups, pressures, Prefetcher::NOTHING);
            fire.note(table, chunk.present);
            fire.watched.insert(id);
            fire.burning.extend(chunk.burning.any().then_some(id as u32));
        }
        this.join_chunks();

        let (chunks, zones) = (&this.grid.chunks[1..], &this.zones);
        for (chunk, saved) in chunks.iter().zip(&self.chunks) {
            for patch in chunk.patches.iter().filter(|patch| !(patch.cells & saved.awake).any()) {
                zones.status[patch.zone as usize].awake.store(false, Relaxed);
            }
        }
        match chunks
            .iter()
            .zip(&self.chunks)
            .find(|(chunk, saved)| zones.awake_cells(chunk) != saved.awake)
        {
            Some((chunk, _)) => Err(Invalid::Chunk(chunk.origin, "has a zone that is half awake")),
            None => Ok(this),
        }
    }
}

impl SavedChunk<'_> {
    fn restore_wind(&self, id: usize, open: Cells, winds: &mut Winds) -> Result<(), &'static str> {
        if ![0, size_of::<WindField>()].contains(&self.wind.len()) {
            return Err("has wind of the wrong length");
        }
        for (cell, parts) in self.wind.as_chunks().0.as_chunks::<3>().0.iter().enumerate() {
            let wind = parts.map(f64::from_le_bytes);
            let most = if open.contains(cell) { MOST_HELD } else { 0.0 };
            if !wind.iter().all(|part| part.abs() <= most) {
                return Err("has wind that is too strong, not a number, or where no air can flow");
            }
            winds.set(CellId::new(id, cell), wind);
        }
        Ok(())
    }

    fn restore(&self, table: &GasTable) -> Result<Chunk, &'static str> {
        if Chunk::locate(self.origin).1 != 0 {
            return Err("is not at a multiple of 16");
        }
        let mut chunk = Chunk::new(self.origin);
        for (cell, &glyph) in self.tiles.iter().enumerate() {
            chunk.set_tile(cell, Tile::from_glyph(glyph.into()).ok_or("has an unknown tile")?);
        }
        (chunk.burning, chunk.sparks) = (self.burning, self.sparks);
        if ((self.burning | self.sparks) & !chunk.gas_cells()).any() {
            return Err("has fire in a wall or in space");
        }
        let quantities = self.planes.iter().map(|plane| usize::from(plane.quantity));
        if quantities.clone().any(|quantity| quantity > table.gases().len()) {
            return Err("has a gas that the table lacks");
        } else if !quantities.clone().is_sorted_by(|a, b| a < b) {
            return Err("has planes that are repeated or out of order");
        }
        chunk.add_planes(Quantities::of(quantities));
        for saved in &self.planes {
            if saved.amounts.len() != size_of::<Plane>() {
                return Err("has a plane of the wrong length");
            }
            let plane = &mut chunk.planes[chunk.present.rank(saved.quantity.into())].0;
            let (mut valid, mut signs) = (true, 0);
            for (amount, bytes) in plane.iter_mut().zip(saved.amounts.as_chunks().0) {
                *amount = f64::from_le_bytes(*bytes);
                valid &= *amount <= MOST_HELD;
                signs |= amount.to_bits();
            }
            if !valid || signs >> 63 != 0 {
                return Err("has an amount that is negative, too large or not a number");
            }
        }
        if chunk.quantities_in(!chunk.built) != Quantities::default() {
            return Err("has gas in space");
        }
        Ok(chunk)
    }
}
