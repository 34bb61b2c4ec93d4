//! Workers that are processes: this program again, with the same arguments.
//!
//! A program's plugins are made by closures that cannot leave their thread. A process can also be
//! ended when a system never returns, and takes no other run with it if it aborts.
//!
//! A worker reads a line with the sweep's files, so that editing them meanwhile changes nothing, and
//! then a line for each run's number. Its answers are marked, since a game may print as well.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use bevy_app::App;
use serde_json::{Value, json};

use crate::cli::failure::Failure;
use crate::runtime::running::signals::was_signalled;
use crate::scenario::{FileError, Scenario};
use crate::sweep::workers::{Answer, Answers, Row, Worker};
use crate::sweep::{Plan, Summary, Sweep};

const WORKER_VARIABLE: &str = "SIMLOOP_SWEEP_WORKER";
/// Comes before an answer: a row, `true` once the worker is ready, or nothing as a sign of life.
const MARK: &str = "\u{1e}sweep:";
/// How often a worker finds out whether anybody still listens.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_millis(500);

/// Adds the rows that `out` lacks.
pub(super) fn fill(
    sweep: &Sweep,
    out: &Path,
    words: &[OsString],
    new_app: &dyn Fn() -> App,
) -> Result<Summary, FileError> {
    let mut own = std::env::args_os().skip(1);
    if words.iter().skip(1).all(|word| own.any(|other| other == *word)) {
        let files = pack(&sweep.plan);
        return sweep.fill(out, &|answers| Ok(Box::new(Process::start(&files, answers)?)));
    }
    // Starting this program again might do anything, such as run a suite of tests.
    tracing::warn!("the runs go one at a time, since these arguments are not the process's own");
    sweep.fill(out, &|answers| {
        answers.send(Answer::Ready);
        Ok(Box::new(InPlace { plan: &sweep.plan, new_app, answers }))
    })
}

struct InPlace<'a> {
    plan: &'a Plan,
    new_app: &'a dyn Fn() -> App,
    answers: Answers,
}

impl Worker for InPlace<'_> {
    fn start(&mut self, run: u64) -> io::Result<()> {
        self.answers.send(Answer::Row(self.plan.row(run, self.new_app)));
        Ok(())
    }
}

struct Process(Child);

impl Process {
    fn start(files: &str, answers: Answers) -> io::Result<Self> {
        // Linux can still start a program whose file a new build has replaced.
        let program = std::env::current_exe().ok().filter(|program| program.exists());
        let mut child = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()))
            .args(std::env::args_os().skip(1))
            .env(WORKER_VARIABLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let mut process = Self(child);
        std::thread::Builder::new().spawn(move || {
            for line in output.split(b'\n').map_while(Result::ok) {
                pass_on(&String::from_utf8_lossy(&line), &answers);
            }
            answers.send(Answer::Gone);
        })?;
        process.tell(files);
        Ok(process)
    }

    /// If this fails, the worker has died, and its thread here is about to say so.
    fn tell(&mut self, line: &str) {
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(format!("{line}\n").as_bytes()));
    }
}

fn pass_on(line: &str, answers: &Answers) {
    let (printed, answer) = line.split_once(MARK).unwrap_or((line, ""));
    if !printed.is_empty() {
        // Standard output is for the summary alone.
        let _ = writeln!(io::stderr(), "{printed}");
    }
    match serde_json::from_str(answer) {
        Ok(Value::Bool(true)) => answers.send(Answer::Ready),
        Ok(Value::Array(cells)) => {
            answers.send(Answer::Row(cells.iter().map(text).collect::<Row>()))
        }
        _ => {}
    }
}

impl Worker for Process {
    fn start(&mut self, run: u64) -> io::Result<()> {
        self.tell(&run.to_string());
        Ok(())
    }

    fn end(&mut self) -> String {
        let _ = self.0.kill();
        self.0
            .wait()
            .map_or_else(|error| error.to_string(), |end| format!("the process ended with {end}"))
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn pack(plan: &Plan) -> String {
    let whole = |file: &Scenario| json!([file.path().to_string_lossy(), file.text()]);
    let files: Value = plan.base.files_read().into_iter().collect();
    let limit_s = plan.time_limit.map(|limit| limit.as_secs_f64());
    json!([whole(&plan.file), whole(&plan.base), files, limit_s]).to_string()
}

fn unpack(packed: &Value, demo: Option<&Scenario>) -> Result<Plan, FileError> {
    let whole = |file: &Value| Scenario::parse(text(&file[0]), text(&file[1]));
    let file = whole(&packed[0])?;
    let base = match demo.filter(|_| file.get("scenario").is_none()) {
        Some(demo) => demo.clone(),
        None => whole(&packed[1])?,
    };
    let files = packed[2].as_object().into_iter().flatten();
    let files = files.map(|(name, file)| (name.clone(), text(file))).collect();
    let mut plan = Plan::new(file, base.remembering_files(files))?;
    plan.time_limit = Plan::time_limit(packed[3].as_f64()).ok();
    Ok(plan)
}

pub(in crate::cli) fn is_worker() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some()
}

/// All that a worker does. It never returns to the game's `main`, which may have more to do after a
/// sweep.
pub(super) fn work(demo: Option<&Scenario>, new_app: &dyn Fn() -> App) -> Result<(), Failure> {
    let mut lines = io::stdin().lines().map_while(Result::ok);
    let packed = serde_json::from_str(&lines.next().unwrap_or_default());
    let plan = unpack(&packed.map_err(Failure::input)?, demo)?;
    // Without this, a worker in a long run would outlive a sweep that was killed.
    let _ = std::thread::Builder::new().spawn(|| {
        loop {
            std::thread::sleep(SIGN_OF_LIFE_EVERY);
            answer("");
        }
    });
    answer("true");
    for run in lines.map_while(|line| line.parse().ok()) {
        let row = plan.row(run, new_app);
        // If the game listens for signals, one may have cut the run short.
        if was_signalled() {
            break;
        }
        answer(&Value::from(row).to_string());
    }
    std::process::exit(0)
}

fn answer(answer: &str) {
    if io::stdout().write_all(format!("{MARK}{answer}\n").as_bytes()).is_err() {
        std::process::exit(0);
    }
}
