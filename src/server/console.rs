//! Commands from standard input, one a line, each finished before the next is read.
//!
//! Answers go to standard output and refusals to standard error. The end of the input ends only
//! the console.

mod line;

use std::fmt::Write as _;
use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::inspect;
use super::shared::{LARGEST_REQUEST, Refusal, Shared, parse_json};
use crate::{CommandRegistry, InputError};

/// Each command's name and line of help.
type Help = Vec<(&'static str, &'static str)>;

const OWN_HELP: [(&str, &str); 3] = [
    ("help", "lists the commands"),
    ("status", "shows what the world is doing; `status json` gives all of it as JSON"),
    ("inspect", "types: shows those components and resources; it also takes a JSON request"),
];
/// The most bytes of one reading that `status` shows.
const LONGEST_SHOWN: usize = 400;

pub(super) fn start(shared: Arc<Shared>, commands: &CommandRegistry) -> io::Result<()> {
    let help: Help = OWN_HELP.into_iter().chain(commands.help()).collect();
    let read_commands = move || {
        while let Some(line) = next_line(&mut io::stdin().lock()) {
            // Errors in writing are ignored, so that commands still take effect when nobody reads
            // the answers.
            let _ = match line.and_then(|line| answer(&shared, &line, &help)) {
                Ok(None) => Ok(()),
                Ok(Some(answer)) => writeln!(io::stdout(), "{}", answer.trim_end()),
                Err(Refusal::Ended) => return,
                Err(refusal) => writeln!(io::stderr(), "error: {refusal}"),
            };
        }
        if !*shared.closing.borrow() {
            tracing::info!("the console's input has ended; the server runs on");
        }
    };
    std::thread::Builder::new().name("console".to_owned()).spawn(read_commands).map(drop)
}

/// Reads a line, or gives `None` at the end of the input. A line that is too long is skipped whole,
/// so that its tail is not taken for a command.
fn next_line(input: &mut impl BufRead) -> Option<Result<String, Refusal>> {
    let mut line = Vec::new();
    let length = input.take(LARGEST_REQUEST as u64 + 1).read_until(b'\n', &mut line).ok()?;
    if length > LARGEST_REQUEST && !line.ends_with(b"\n") {
        input.skip_until(b'\n').ok()?;
        return Some(Err(Refusal::TooLarge));
    }
    let not_text = |_| InputError::new("the line is not UTF-8").into();
    (length > 0).then(|| String::from_utf8(line).map_err(not_text))
}

fn answer(shared: &Arc<Shared>, line: &str, help: &Help) -> Result<Option<String>, Refusal> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let command = match (name, rest.trim_start()) {
        _ if line.is_empty() || line.starts_with('#') => return Ok(None),
        _ if line.starts_with('{') => parse_json(line.as_bytes())?,
        ("help", _) => return Ok(Some(list_commands(help))),
        ("status", form @ ("" | "json")) => {
            let status = shared.wait(|shared| async move { Ok(shared.status().await) })?.to_json();
            let text = if form == "json" { json!(status).to_string() } else { describe(&status) };
            return Ok(Some(text));
        }
        ("status", other) => return Err(InputError::unknown("form", other, ["json"]).into()),
        ("inspect", request) => {
            let request = match request {
                json if json.starts_with('{') => parse_json(json.as_bytes())?,
                types => json!({ "types": types.split_whitespace().collect::<Vec<_>>() }),
            };
            let snapshot =
                shared.wait(|shared| async move { inspect::answer(&shared, &request).await })?;
            return Ok(Some(format!("{snapshot:#}")));
        }
        (name, rest) => match help.iter().find(|(command, _)| *command == name) {
            Some((_, help)) => line::to_command(name, rest, help)?,
            None => Err(InputError::unknown("command", name, help.iter().map(|(name, _)| name)))?,
        },
    };
    let reply = shared.wait(|shared| async move { shared.command(command.into()).await })?;
    Ok(Some(if reply == Default::default() {
        "ok".to_owned()
    } else {
        format!("ok {}", json!(reply))
    }))
}

fn list_commands(help: &Help) -> String {
    let mut text = String::from(
        "Give values in order, as in `speed 4`, by key, as in `step count=30`, or all as JSON.\n",
    );
    let width = help.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, help) in help {
        let _ = writeln!(text, "  {name:width$}  {help}");
    }
    text
}

/// Lays out the status with one line for each key that is not null.
fn describe(status: &Map<String, Value>) -> String {
    let mut text = String::new();
    for (key, value) in status {
        let shown = match value {
            Value::Null => continue,
            Value::String(text) => text.escape_debug().to_string(),
            Value::Number(number)
                if let Some(float) = number.as_f64().filter(|_| number.is_f64()) =>
            {
                ((float * 1e3).round() / 1e3).to_string()
            }
            other => other.to_string(),
        };
        let cut = shown.floor_char_boundary(LONGEST_SHOWN);
        let more = if cut < shown.len() { "…" } else { "" };
        let _ = writeln!(text, "{key:18} {}{more}", &shown[..cut]);
    }
    text
}
