//! The tiles that have changed, apart from all changes of air.

use serde::{Deserialize, Serialize};

use super::Atmosphere;
use super::tile::Tile;
use crate::station::pos::Pos;

/// An atmosphere that is used without an app never has its log emptied, so that has a limit.
const MOST_KEPT: usize = 1 << 20;

/// A [step message](crate::StepReader) for each tile that changes, whatever changed it.
///
/// The `set-tile` command sends it at once, and any other change just before the next Finish
/// phase. A new map, as from a scenario or a load, sends none.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileChanged {
    /// The cell.
    pub at: Pos,
    /// What it was.
    pub from: Tile,
    /// What it became.
    pub to: Tile,
}

#[derive(Default)]
pub(super) struct TileLog {
    changes: Vec<TileChanged>,
    /// How many changes came before those.
    dropped: u64,
    /// Whether changes were dropped for lack of room since the log was last cleared.
    has_overflowed: bool,
}

impl TileLog {
    pub fn note(&mut self, change: TileChanged) {
        if self.changes.len() == MOST_KEPT {
            self.clear();
            self.has_overflowed = true;
        }
        self.changes.push(change);
    }

    fn clear(&mut self) {
        self.dropped += self.changes.len() as u64;
        self.changes.clear();
    }
}

/// How far a reader has followed the log of one atmosphere.
#[derive(Clone, Copy, Default)]
pub(in crate::station) struct TileCursor {
    grid: u64,
    seen: u64,
}

impl Atmosphere {
    /// The changes since `cursor` was last passed here, unless the log no longer has them all.
    pub(in crate::station) fn tiles_since(
        &self,
        cursor: &mut TileCursor,
    ) -> Option<&[TileChanged]> {
        let TileLog { changes, dropped, .. } = &self.tile_log;
        let now = TileCursor { grid: self.grid.identity, seen: dropped + changes.len() as u64 };
        let then = Some(std::mem::replace(cursor, now)).filter(|then| then.grid == now.grid)?;
        changes.get(then.seen.checked_sub(*dropped)? as usize..)
    }

    /// The changes since the log was last cleared.
    pub(in crate::station) fn tile_log(&self) -> &[TileChanged] {
        &self.tile_log.changes
    }

    pub(in crate::station) fn clear_tile_log(&mut self) {
        if std::mem::take(&mut self.tile_log.has_overflowed) {
            tracing::warn!("over {MOST_KEPT} tiles changed in one tick; not all get a message");
        }
        self.tile_log.clear();
    }
}
