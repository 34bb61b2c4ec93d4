//! An agent's components, split by how often a step touches them: a byte that every step counts
//! down, a position that each move changes, and an errand that is read only where the path turns.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::path::{Cell, Path};

/// Someone who picks a seeded goal, asks for a path, waits for it, walks it, and starts again.
///
/// Spawn one to add it to the [`City`](super::City), and despawn it at any time. It counts as
/// changed when it moves or gets a path, and its [`Errand`] does when its variant changes.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[reflect(Component)]
#[require(Errand, Countdown)]
pub struct Agent {
    pub(super) at: Cell,
    /// The end of the leg that it is on. Unless it is walking, this is `at`.
    pub(super) towards: Cell,
    /// The city's count of street closures when this agent's path was last known to be open. If the
    /// count has moved on, the path is checked again before the next move.
    pub(super) checked: u32,
    steps_per_cell: u8,
}

impl Agent {
    /// The steps that a straight move takes, unless changed.
    pub const STEPS_PER_CELL: u8 = 16;
    /// The most steps that a straight move can take.
    pub const MAX_STEPS_PER_CELL: u8 = 80;

    /// An idle agent on a cell.
    pub fn new(at: Cell) -> Self {
        Self { at, towards: at, checked: 0, steps_per_cell: Self::STEPS_PER_CELL }
    }

    /// Sets the steps that a straight move takes, within 1 and [`Self::MAX_STEPS_PER_CELL`].
    #[must_use]
    pub fn with_steps_per_cell(self, steps: u8) -> Self {
        Self { steps_per_cell: steps.clamp(1, Self::MAX_STEPS_PER_CELL), ..self }
    }

    /// The cell that it is on.
    #[inline]
    pub fn at(&self) -> Cell {
        self.at
    }

    /// The steps that a straight move takes. A diagonal one takes √2 times as many, rounded.
    pub fn steps_per_cell(&self) -> u8 {
        self.steps_per_cell
    }

    /// Makes one move along the leg, and returns how long that takes.
    #[inline]
    pub(super) fn advance(&mut self) -> Countdown {
        let next = self.at.towards(self.towards);
        let in_128ths = 128 + 53 * next.diagonals_to(self.at);
        self.at = next;
        Countdown::after((u32::from(self.steps_per_cell) * in_128ths + 64) / 128)
    }
}

/// What an [`Agent`] is doing.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[reflect(Component)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Errand {
    /// It will pick a goal when its bucket's turn comes.
    #[default]
    Idle,
    /// It has asked for a path.
    #[non_exhaustive]
    Waiting {
        /// Where it wants to go.
        goal: Cell,
    },
    /// It is on its way.
    #[non_exhaustive]
    Walking {
        /// The whole way, with the part already walked.
        path: Path,
        /// The index of the waypoint that it is heading for.
        next: u32,
    },
}

impl Errand {
    /// Where the agent wants to go, unless it is idle.
    pub fn goal(&self) -> Option<Cell> {
        match self {
            Self::Idle => None,
            Self::Waiting { goal } => Some(*goal),
            Self::Walking { path, .. } => Some(path.goal()),
        }
    }
}

/// The steps that an agent waits before its next turn. Counting down past 0 sets the top bit, which
/// is how a step finds the agents whose turn it is.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[reflect(Component)]
#[serde(transparent)]
pub(super) struct Countdown(u8);

impl Countdown {
    /// The longest wait, for an agent that has nothing to do until a search result wakes it.
    pub(super) const LONGEST: Self = Self(127);

    /// The next turn comes `steps` steps after this one, from 1 to 128.
    #[inline]
    pub(super) fn after(steps: u32) -> Self {
        Self((steps as u8).wrapping_sub(1))
    }

    /// Counts a step for up to 64 agents, and returns a bit for each whose turn it is.
    #[inline]
    pub(super) fn count(block: &mut [Self]) -> u64 {
        const ONES: u64 = 0x0101_0101_0101_0101;
        const TOPS: u64 = ONES << 7;
        /// Multiplying by this gathers the top bits of a word's bytes in its highest byte.
        const GATHER: u64 = 0x0002_0408_1020_4081;
        let ((words, rest), mut due) = (block.as_chunks_mut::<8>(), 0);
        for left in rest.iter_mut().rev() {
            left.0 = (left.0 & 127).wrapping_sub(1);
            due = due << 1 | u64::from(left.0 >> 7);
        }
        for word in words.iter_mut().rev() {
            // Eight countdowns are decremented at once. With its top bit set first, no byte borrows
            // from the next.
            let left =
                ((u64::from_le_bytes(word.map(|countdown| countdown.0)) | TOPS) - ONES) ^ TOPS;
            *word = left.to_le_bytes().map(Self);
            due = due << 8 | (left & TOPS).wrapping_mul(GATHER) >> 56;
        }
        due
    }
}
