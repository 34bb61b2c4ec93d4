//! What happened when: the commands and the faults of each span, few enough to draw.

use serde_json::{Value, json};

use super::state::History;
use super::timeline::{Kept, Span};
use crate::runtime::journal::record::Record;

/// The whole history gets about this many marks of commands. Close ones share a mark.
const COMMAND_MARKS: u64 = 400;
/// A longer command is shown by its name alone.
const LONGEST_COMMAND: usize = 200;

impl History {
    /// Each mark has a `span`, a `frame`, a `kind` and a `text`, and that of commands their `count`.
    pub(crate) fn marks(&self) -> Vec<Value> {
        let spans = &self.timeline.spans;
        let width = self.timeline.offset(spans.len() - 1, self.newest_frame()) / COMMAND_MARKS;
        let mut marks = Vec::new();
        for span in spans {
            if span.id != spans[0].id {
                marks.push(mark(span, span.from, "load", "a load or a reset"));
            }
            mark_commands(span, width, &mut marks);
            marks.extend(span.faults.iter().map(|(frame, text)| mark(span, *frame, "fault", text)));
        }
        marks
    }
}

fn mark(span: &Span, frame: u64, kind: &str, text: &str) -> Value {
    json!({ "span": span.id, "frame": frame, "kind": kind, "text": text })
}

/// Each mark stands for the commands of its own frame and of the `width` frames after it.
fn mark_commands(span: &Span, width: u64, marks: &mut Vec<Value>) {
    let mut commands = span.records.iter().filter(|kept| kept.is_command).peekable();
    while let Some(first) = commands.next() {
        let is_close = |kept: &&Kept| kept.frame - first.frame <= width;
        let count = 1 + std::iter::from_fn(|| commands.next_if(is_close)).count();
        let text = match first.record() {
            Some(Record::Command { command, .. }) => Some(command.as_json().to_string())
                .filter(|text| text.len() <= LONGEST_COMMAND)
                .unwrap_or_else(|| command.name().to_owned()),
            // The agenda is part of the state, so the record doesn't repeat its commands.
            _ => "an event of the scenario or the agenda".to_owned(),
        };
        let mut mark = mark(span, first.frame, "command", &text);
        mark["count"] = count.into();
        marks.push(mark);
    }
}
