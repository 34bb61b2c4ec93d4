//! The command line, which a game can reuse with its own plugins.
//!
//! Results go to standard output, progress and logs to standard error. The exit status is 0 for
//! success, 1 for a failed expectation or check, and 2 for bad input or usage.

mod args;
mod bench;
mod csv_log;
mod diff;
mod failure;
mod new;
#[cfg(feature = "city")]
mod paths;
mod run;
#[cfg(feature = "server")]
mod serve;
mod summary;
mod sweep;
mod verify;
mod watch;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use bevy_app::App;
use clap::{CommandFactory, FromArgMatches};

use crate::scenario::{FileError, Readings, Scenario, Script, Setting};
use crate::{Pool, SimLoopPlugins, Snapshot};
use args::{Arguments, Command, Source};
use failure::Failure;

/// The command line of `simloop`, for a game's own plugins or for the built-in ones.
///
/// ```no_run
/// # struct FarmPlugin;
/// # impl bevy_app::Plugin for FarmPlugin { fn build(&self, _: &mut bevy_app::App) {} }
/// fn main() -> std::process::ExitCode {
///     bevy_simloop::cli::Program::new().with_plugin(|| FarmPlugin).main()
/// }
/// ```
///
/// A program with a demo runs it when it is given no arguments, and succeeds if the demo's
/// expectations are met:
///
/// ```
/// use bevy_simloop::cli::Program;
/// use bevy_simloop::scenario::{Scenario, ScenarioAppExt};
///
/// fn farm(app: &mut bevy_app::App) {
///     app.add_reading("fields", |_| Some(3.into()));
/// }
///
/// let text = r#"expect = [{ tick = 2, value = "fields", equals = 3 }]"#;
/// let program = Program::new().with_plugin(|| farm).with_demo(Scenario::parse("farm.toml", text)?);
/// assert_eq!(program.main(), std::process::ExitCode::SUCCESS);
/// # Ok::<(), bevy_simloop::scenario::FileError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Program {
    plugins: Vec<Box<dyn Fn(&mut App)>>,
    demo: Option<Scenario>,
    /// What `new` writes, if that is not the demo.
    starter: Option<Scenario>,
    /// Whether the program runs the demo when it is given no arguments.
    runs_by_default: bool,
    /// The program's name, version and line of help.
    title: Option<[&'static str; 3]>,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Program").field("plugins", &self.plugins.len()).finish_non_exhaustive()
    }
}

fn turn_overlap_on(app: &mut App) {
    app.world_mut().resource_mut::<crate::SimSettings>().overlap = true;
}

impl Program {
    /// A program with the runtime alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// `simloop` itself: the station, its demo and the city, as far as their features are on.
    pub fn simloop() -> Self {
        let program = Self::new();
        #[cfg(feature = "station")]
        let program = Self {
            demo: Some(crate::station::demo()),
            starter: Some(crate::station::starter()),
            ..program.with_plugin(|| crate::station::StationPlugin)
        };
        #[cfg(feature = "city")]
        let program = program.with_plugin(|| crate::city::CityPlugin);
        program
    }

    /// Adds the plugins that `make` returns to each app that the program builds, in the order
    /// of these calls.
    pub fn with_plugin<M, P: bevy_app::Plugins<M>>(
        mut self,
        make: impl Fn() -> P + 'static,
    ) -> Self {
        self.plugins.push(Box::new(move |app| _ = app.add_plugins(make())));
        self
    }

    /// Sets the scenario that runs when none is named, and when there are no arguments at all.
    /// It is also what `new` writes.
    pub fn with_demo(self, demo: Scenario) -> Self {
        Self { demo: Some(demo), starter: None, runs_by_default: true, ..self }
    }

    /// Sets what `--version` and the first line of `--help` print.
    pub fn with_title(
        self,
        name: &'static str,
        version: &'static str,
        about: &'static str,
    ) -> Self {
        Self { title: Some([name, version, about]), ..self }
    }

    /// Reads the process's arguments, and does what they say.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os().collect())
    }

    /// Like [`main`](Self::main), with these words for the program's name and its arguments. A game
    /// takes its own flags and commands out first, so they win over any of the same name.
    ///
    /// ```
    /// # use bevy_simloop::{cli::Program, scenario::Scenario};
    /// # let program = Program::new().with_demo(Scenario::parse("farm.toml", "ticks = 2")?);
    /// let mut words = Vec::from(["farm", "run", "--trace"].map(std::ffi::OsString::from));
    /// let traces_bees = words.extract_if(.., |word| word == "--trace").count() > 0;
    /// assert!(traces_bees && program.main_with(words) == std::process::ExitCode::SUCCESS);
    /// # Ok::<(), bevy_simloop::scenario::FileError>(())
    /// ```
    pub fn main_with(mut self, mut words: Vec<OsString>) -> ExitCode {
        let just_run = self.runs_by_default && words.len() == 1;
        let mut command = Arguments::command();
        if let Some([name, version, about]) = self.title {
            command = command.name(name).version(version).about(about);
        }
        words.extend(just_run.then(|| "run".into()));
        let arguments = Arguments::from_arg_matches(&command.get_matches_from(words.clone()));
        let arguments = arguments.unwrap_or_else(|error| error.exit());
        // A program that has set up its own logging keeps it.
        let _ = tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .with_max_level(arguments.log)
            .with_target(false)
            .log_internal_errors(false)
            .try_init();
        if arguments.overlap {
            self = self.with_plugin(|| turn_overlap_on);
        }
        let pool = arguments.pool();
        let done = match arguments.command {
            Command::Run(run) => run.execute(&self, pool),
            Command::Bench(bench) => bench.execute(&self, &pool),
            Command::Verify(verify) => verify.execute(&self, &pool),
            Command::Sweep(sweep) => sweep.execute(&self, pool, &words),
            Command::Diff(diff) => diff.execute(&self),
            Command::New(new) => new.execute(self.starter.as_ref().or(self.demo.as_ref())),
            #[cfg(feature = "city")]
            Command::Paths(paths) => paths.execute(&pool),
            #[cfg(feature = "server")]
            Command::Serve(serve) => serve.execute(&self, pool),
        };
        done.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
    }

    fn add_plugins(&self, app: &mut App) {
        // A reading that would clash under `serve` is refused under every other subcommand too.
        Readings::reserve(app, run::REPORT_KEYS);
        #[cfg(feature = "server")]
        Readings::reserve(app, crate::server::STATUS_KEYS);
        self.plugins.iter().for_each(|add| add(app));
    }

    /// An app with every plugin, and no world yet.
    fn app(&self, pool: Pool) -> App {
        let mut app = App::new();
        app.insert_resource(pool).add_plugins(SimLoopPlugins);
        self.add_plugins(&mut app);
        app
    }

    fn scenario(
        &self,
        path: Option<&Path>,
        seed: Option<u64>,
        settings: &[Setting],
    ) -> Result<Scenario, Failure> {
        let mut scenario = match path {
            Some(path) => Scenario::open(path)?,
            None => self
                .demo
                .clone()
                .ok_or_else(|| Failure::input("name a scenario file; there is no demo"))?,
        };
        settings.iter().try_for_each(|setting| scenario.set(setting))?;
        let scenario = scenario.remembering_files(Vec::new());
        Ok(match seed {
            Some(seed) => scenario.with_seed(seed),
            None => scenario,
        })
    }

    /// Builds the world that the arguments name. With both a scenario and a save, the world is the
    /// save's, and the scenario gives the expectations and the length of the run.
    fn populate(
        &self,
        app: &mut App,
        source: &Source,
    ) -> Result<Option<(Scenario, Script)>, Failure> {
        let scenario = self.scenario_of(source)?;
        let script = Self::build_world(app, scenario.as_ref(), source)?;
        Ok(scenario.zip(script))
    }

    fn scenario_of(&self, source: &Source) -> Result<Option<Scenario>, Failure> {
        let has_one = source.scenario.is_some() || source.load.is_none();
        has_one
            .then(|| self.scenario(source.scenario.as_deref(), source.seed, &source.set))
            .transpose()
    }

    /// Like [`populate`](Self::populate), with the scenario read already.
    fn build_world(
        app: &mut App,
        scenario: Option<&Scenario>,
        source: &Source,
    ) -> Result<Option<Script>, Failure> {
        let script = scenario.map(|scenario| scenario.set_up(app.world_mut())).transpose()?;
        if let Some(path) = &source.load {
            crate::SimAppExt::start_simulation(app).map_err(Failure::check)?;
            let loaded = Snapshot::open(path).and_then(|save| save.restore(app.world_mut()));
            loaded.map_err(|error| FileError::new(path, error))?;
        }
        Ok(script)
    }
}
