//! Keeps a timeline within its budget.
//!
//! Keyframes go before frames do, since a frame that lacks a near keyframe is only slow to reach.
//! Those of the recent past go last, and the older ones are spaced in proportion to their age.

use super::timeline::Timeline;

/// More of either would make each thinning and each status slow.
const MOST_KEYFRAMES: usize = 1024;
const MOST_SPANS: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) bytes: usize,
    /// How many steps the recent past has.
    pub(super) recent: u64,
    /// The index of the span and the frame that are being looked at, if they are in the past. No
    /// frame is then forgotten.
    pub(super) viewed: Option<(usize, u64)>,
}

/// Drops keyframes, and then the oldest frames, until the timeline fits or has one keyframe left.
pub(super) fn thin(timeline: &mut Timeline, limits: Limits) {
    loop {
        timeline.read_meter();
        let spans = timeline.spans.len();
        let keyframes: usize = timeline.spans.iter().map(|span| span.keyframes.len()).sum();
        let is_full = timeline.bytes() > limits.bytes || keyframes > MOST_KEYFRAMES;
        let may_forget = limits.viewed.is_none() && keyframes > 1;
        if !is_full && (spans <= MOST_SPANS || !may_forget) {
            return;
        }
        // Records, and the keyframes that spans begin with, go only with their frames.
        let are_crowding = spans > MOST_SPANS
            || timeline.record_bytes() > limits.bytes / 4
            || (spans > 1 && spans * 2 > keyframes);
        match least_needed(timeline, limits).filter(|_| !(are_crowding && may_forget)) {
            Some((span, index)) => drop(timeline.spans[span].keyframes.remove(index)),
            None if may_forget => {
                timeline.spans[0].forget_first_keyframe();
                if timeline.spans[0].keyframes.is_empty() {
                    timeline.spans.remove(0);
                }
            }
            None => return,
        }
    }
}

/// The span and the index of the keyframe that would be missed least.
fn least_needed(timeline: &Timeline, limits: Limits) -> Option<(usize, usize)> {
    let last_span = timeline.spans.len() - 1;
    let newest = timeline.offset(last_span, timeline.last().to);
    let viewed = limits.viewed.map_or(newest, |(span, frame)| timeline.offset(span, frame));
    let mut least = None;
    for (at, span) in timeline.spans.iter().enumerate() {
        let start = timeline.offset(at, span.from);
        for index in 1..span.keyframes.len() {
            let next = span.keyframes.get(index + 1).map(|next| next.frame);
            if next.is_none() && at == last_span && limits.viewed.is_none() {
                // The newest is what the present will be reached from.
                continue;
            }
            let end = next.unwrap_or(span.to);
            let gap = (end - span.keyframes[index - 1].frame) as f64;
            let end = start.saturating_add(end - span.from);
            let is_recent = newest.saturating_sub(end) < limits.recent;
            let distance = if is_recent { 0 } else { (newest - end).min(viewed.abs_diff(end)) };
            let need = (is_recent, gap / (distance as f64 + 1.0));
            if least.is_none_or(|(so_far, _)| need < so_far) {
                least = Some((need, (at, index)));
            }
        }
    }
    least.map(|(_, place)| place)
}
