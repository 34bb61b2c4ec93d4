//! What the history holds: spans of frames, each with its keyframes and its records.
//!
//! A load or a reset turns the frame index back or on, so a frame is known by its span too. Every
//! span that can be gone to begins with a keyframe, and only the last may have none.

use std::sync::Arc;

use super::packing::{Charge, Meter, Packed};
use crate::runtime::health::faults::Fault;
use crate::runtime::journal::record::Record;
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::msgpack::{decode, encode};

/// A span's faults past this many get no mark.
const MOST_FAULT_MARKS: usize = 256;
/// The most bytes of a fault's message in its mark.
const LONGEST_MESSAGE: usize = 200;

/// The whole state at one frame.
pub(super) struct Keyframe {
    pub(super) frame: u64,
    /// How many of its span's records it shows already.
    pub(super) records_before: usize,
    pub(super) state: Arc<Packed>,
    /// The list of faults, of which a save holds only a part. A journal's keyframes have none.
    pub(super) faults: Option<Vec<Fault>>,
    /// Its hash, if it was taken straight after a step, where playing the past can check it.
    pub(super) hash: Option<StateHash>,
    pub(super) _faults_and_hash: Charge,
}

/// A record, in the few bytes that a journal takes for it.
pub(super) struct Kept {
    pub(super) frame: u64,
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only its timeline has marks"))]
    pub(super) is_command: bool,
    bytes: Box<[u8]>,
}

impl Kept {
    pub(super) fn record(&self) -> Option<Record> {
        decode(&self.bytes).ok()
    }

    fn size(&self) -> usize {
        // A list may have room for twice its items, and an allocation has a header.
        2 * size_of::<Self>() + 16 + self.bytes.len()
    }
}

/// The frames from one load to the next.
#[derive(Default)]
pub(super) struct Span {
    pub(super) id: u64,
    pub(super) from: u64,
    pub(super) to: u64,
    /// By frame.
    pub(super) keyframes: Vec<Keyframe>,
    pub(super) records: Vec<Kept>,
    /// The frame of each first failure, and what failed.
    pub(super) faults: Vec<(u64, String)>,
    /// Of the records and the faults.
    bytes: usize,
}

impl Span {
    pub(super) fn push(&mut self, record: &Record) {
        let (Some(frame), Ok(bytes)) = (record.frame(), encode(record)) else { return };
        let is_command = matches!(record, Record::Command { .. } | Record::Agenda { .. });
        let kept = Kept { frame, is_command, bytes: bytes.into() };
        self.bytes += kept.size();
        self.records.push(kept);
    }

    pub(super) fn mark_fault(&mut self, Fault { who, step, message, .. }: &Fault) {
        if (self.from..=self.to).contains(step) && self.faults.len() < MOST_FAULT_MARKS {
            let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
            let mark = (*step, format!("{who}: {message}"));
            if !self.faults.contains(&mark) {
                self.bytes += mark_size(&mark);
                self.faults.push(mark);
            }
        }
    }

    /// How many of its keyframes are at `frame` or before it.
    pub(super) fn keyframes_to(&self, frame: u64) -> usize {
        self.keyframes.partition_point(|keyframe| keyframe.frame <= frame)
    }

    /// Makes it end at `frame`, with that many `records`.
    pub(super) fn cut_off(&mut self, frame: u64, records: usize) {
        self.to = frame;
        self.records.truncate(records);
        self.keyframes.retain(|kept| kept.frame <= frame && kept.records_before <= records);
        self.tidy();
    }

    /// Makes it begin at its second keyframe, or at its end if it has no more.
    pub(super) fn forget_first_keyframe(&mut self) {
        self.keyframes.drain(..self.keyframes.len().min(1));
        let next = self.keyframes.first().map(|next| (next.frame, next.records_before));
        let (from, records) = next.unwrap_or((self.to, self.records.len()));
        self.from = from;
        self.records.drain(..records);
        self.keyframes.iter_mut().for_each(|keyframe| keyframe.records_before -= records);
        self.tidy();
    }

    fn tidy(&mut self) {
        self.records.shrink_to_fit();
        self.faults.retain(|(frame, _)| (self.from..=self.to).contains(frame));
        let sizes = self.records.iter().map(Kept::size).chain(self.faults.iter().map(mark_size));
        self.bytes = sizes.sum();
    }
}

fn mark_size((_, text): &(u64, String)) -> usize {
    64 + text.len()
}

pub(super) struct Timeline {
    /// Oldest first. There is always one.
    pub(super) spans: Vec<Span>,
    pub(super) meter: Meter,
    /// The meter's reading when last no keyframe was being packed.
    pub(super) keyframe_bytes: usize,
    spans_begun: u64,
}

impl Timeline {
    pub(super) fn new(frame: u64) -> Self {
        let mut this =
            Self { spans: Vec::new(), meter: Meter::default(), keyframe_bytes: 0, spans_begun: 0 };
        this.begin_span(frame);
        this
    }

    pub(super) fn begin_span(&mut self, frame: u64) {
        if self.spans.pop_if(|last| last.keyframes.is_empty()).is_none() {
            self.spans_begun += 1;
        }
        self.spans.push(Span {
            id: self.spans_begun - 1,
            from: frame,
            to: frame,
            ..Span::default()
        });
    }

    pub(super) fn last(&self) -> &Span {
        &self.spans[self.spans.len() - 1]
    }

    pub(super) fn last_mut(&mut self) -> &mut Span {
        self.spans.last_mut().expect("there should always be a span")
    }

    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        self.spans.iter().position(|span| span.id == id)
    }

    pub(super) fn record_bytes(&self) -> usize {
        self.spans.iter().map(|span| span.bytes).sum()
    }

    pub(super) fn bytes(&self) -> usize {
        self.keyframe_bytes + self.record_bytes()
    }

    /// Call it when keyframes have come or gone, and none is being packed.
    pub(super) fn read_meter(&mut self) {
        self.keyframe_bytes = self.meter.bytes();
    }

    /// How many steps after the oldest frame `frame` of the span at `index` comes.
    pub(super) fn offset(&self, index: usize, frame: u64) -> u64 {
        let before = self.spans[..index].iter().map(|span| span.to - span.from);
        before.fold(frame.saturating_sub(self.spans[index].from), u64::saturating_add)
    }
}
