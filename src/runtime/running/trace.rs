//! A timeline of every thread, in the Trace Event Format, which Perfetto opens.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_utils::prelude::ShortName;
use serde_json::Value;

use crate::runtime::health::profile::Profile;
use crate::runtime::health::spans::{self, Span, Track, Work};

/// These take about 170 MiB of memory and 500 MiB of text. A browser can open little more.
const MOST_SPANS: usize = 3_000_000;

/// Records steps, ticks, systems, parallel passes and jobs, each on the thread that ran it.
///
/// It sees the whole process, and keeps its first three million spans in memory, so that no
/// writing disturbs the run. Dropping it ends the recording.
///
/// ```
/// # use bevy_simloop::{Harness, Trace, prelude::*};
/// fn mill() {}
/// let mut sim = Harness::new();
/// sim.add_systems(Tick, mill).run_steps(0)?;
/// let trace = Trace::start(sim.world_mut()).expect("no other trace runs");
/// sim.run_ticks(4)?;
/// let mut json = Vec::new();
/// trace.finish(&mut json)?;
/// assert_eq!(String::from_utf8(json)?.matches(r#""name":"mill""#).count(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it ends the recording"]
pub struct Trace {
    /// When it began, unless it has ended.
    began: Option<Instant>,
}

impl Trace {
    /// Begins to record, unless another trace runs in this process. It starts the world's
    /// [`Profile`], whose clock readings it shares.
    pub fn start(world: &mut World) -> Option<Self> {
        let began = Some(Instant::now());
        let trace = spans::turn_on(MOST_SPANS).then(|| Self { began })?;
        if !world.resource::<Profile>().is_running() {
            world.resource_mut::<Profile>().start();
        }
        Some(trace)
    }

    /// Ends the recording, and writes it as JSON. Work that is still going on is left out.
    pub fn finish(mut self, mut out: impl Write) -> io::Result<()> {
        let began = self.began.take().expect("only this and a drop end a trace");
        write(&mut out, spans::turn_off(), began)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if self.began.is_some() {
            spans::turn_off();
        }
    }
}

fn write(
    out: &mut dyn Write,
    (tracks, lost): (Vec<Track>, usize),
    began: Instant,
) -> io::Result<()> {
    if lost > 0 {
        tracing::warn!("the trace is full: it has the first {MOST_SPANS} spans, and lacks {lost}");
    }
    let mut out = BufWriter::with_capacity(1 << 16, out);
    writeln!(
        out,
        r#"{{"displayTimeUnit":"ns","otherData":{{"lost_spans":{lost}}},"traceEvents":["#
    )?;
    write!(out, r#"{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"simulation"}}}}"#)?;
    let mut labels = Labels { leaders: leaders(&tracks), short_names: HashMap::default() };
    for ((name, spans), thread) in tracks.iter().zip(1..) {
        let (place, name) = (format!(r#""pid":1,"tid":{thread}"#), Value::from(name.as_str()));
        write!(
            out,
            ",\n{{\"ph\":\"M\",{place},\"name\":\"thread_name\",\"args\":{{\"name\":{name}}}}}"
        )?;
        // A job may have begun under an earlier trace.
        for Span { work, started, ended } in spans.iter().filter(|span| span.started >= began) {
            let (start, length) = (Micros(*started - began), Micros(*ended - *started));
            write!(out, ",\n{{\"ph\":\"X\",{place},\"ts\":{start},\"dur\":{length},")?;
            labels.write(&mut out, work)?;
            out.write_all(b"}")?;
        }
    }
    out.write_all(b"\n]}\n")?;
    out.flush()
}

/// The format's unit, with every digit. Rounding could make a span reach out of the one around it.
struct Micros(Duration);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}

/// For each pass, the name of the innermost system or job in which it began.
fn leaders(tracks: &[Track]) -> HashMap<usize, &str> {
    let mut leaders = HashMap::default();
    for (_, spans) in tracks {
        // From the last to the first, each span comes before those inside it.
        let mut around: Vec<(Instant, &str)> = Vec::new();
        for span in spans.iter().rev() {
            while around.pop_if(|(started, _)| *started > span.started).is_some() {}
            match &span.work {
                Work::System(system) | Work::Commands(system) => {
                    around.push((span.started, &system.name));
                }
                Work::Job(name) => around.push((span.started, name)),
                Work::Pass { number, is_leader: true } => {
                    leaders.extend(around.last().map(|&(_, name)| (*number, name)));
                }
                _ => {}
            }
        }
    }
    leaders
}

struct Labels<'a> {
    leaders: HashMap<usize, &'a str>,
    /// Each name without its modules' paths, which would fill the slices of a viewer.
    short_names: HashMap<&'a str, String>,
}

impl<'a> Labels<'a> {
    fn short(&mut self, name: &'a str) -> &str {
        self.short_names.entry(name).or_insert_with(|| ShortName(name).to_string())
    }

    /// Writes the keys `cat`, `name` and `args` of a span.
    fn write(&mut self, out: &mut impl Write, work: &'a Work) -> io::Result<()> {
        match work {
            Work::Step(frame) => {
                write!(out, r#""cat":"step","name":"step","args":{{"frame":{frame}}}"#)
            }
            Work::Tick(tick) => {
                write!(out, r#""cat":"tick","name":"tick","args":{{"tick":{tick}}}"#)
            }
            Work::System(system) | Work::Commands(system) => {
                let short = self.short(&system.name);
                match work {
                    Work::System(_) => text(out, r#""cat":"system","name":"#, short)?,
                    _ => text(out, r#""cat":"commands","name":"#, &format!("commands of {short}"))?,
                }
                text(out, r#","args":{"path":"#, &system.name)?;
                text(out, r#","schedule":"#, &system.schedule)?;
                system.phase.map_or(Ok(()), |phase| text(out, r#","phase":"#, phase))?;
                out.write_all(b"}")
            }
            Work::Pass { number, .. } => {
                let leader = self.leaders.get(number).copied();
                let name = leader
                    .map_or("pass".to_owned(), |name| format!("pass of {}", self.short(name)));
                text(out, r#""cat":"pass","name":"#, &name)?;
                write!(out, r#","args":{{"pass":{number}}}"#)
            }
            Work::Job(name) => text(out, r#""cat":"job","name":"#, name),
            Work::WaitForJobs => write!(out, r#""cat":"wait","name":"waiting for jobs""#),
        }
    }
}

/// Writes `before` as it is, and then `text` as a JSON string.
fn text(out: &mut dyn Write, before: &str, text: &str) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    Ok(serde_json::to_writer(out, text)?)
}
