//! What a command is, and the open registry of those that an app knows.
//!
//! A command travels as a JSON object whose `do` key names it, whether it comes from a scenario,
//! the console, HTTP, the journal or Rust.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::runtime::input::{InputError, read_beside, to_json, write_json};
use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;

/// A change to the world that is applied between two steps. It is a struct whose named fields, if
/// it has any, are the command's keys.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*, serde_json::json};
/// # use bevy_ecs::prelude::*;
/// # #[derive(Resource)] struct Funds(u64);
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Grant { coins: u64 }
///
/// impl SimCommand for Grant {
///     const NAME: &'static str = "grant";
///     const HELP: &'static str = "coins: adds to the funds";
///
///     fn apply(self, world: &mut World) -> CommandResult {
///         world.resource_mut::<Funds>().0 += self.coins;
///         Ok(Reply::default())
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.insert_resource(Funds(0)).add_command::<Grant>();
/// sim.world_mut().apply_command(Grant { coins: 5 })?;
/// sim.world_mut().apply_command(json!({ "do": "grant", "coins": 2 }))?;
/// assert_eq!(sim.get::<Funds>().0, 7);
/// # Ok::<(), InputError>(())
/// ```
pub trait SimCommand: Serialize + DeserializeOwned + Send + 'static {
    /// The value of `do`.
    const NAME: &'static str;
    /// One line for `help`: the keys, a colon, and what it does. On the console, values that are
    /// typed without `key=` take these keys in order.
    const HELP: &'static str = "";
    /// Whether it goes into the journal. Say `false` only if it changes no saved state.
    const RECORDED: bool = true;

    /// Refuses what could not be right at any step, such as a position off the map. It runs when
    /// a scenario is read, and again before [`apply`](Self::apply).
    fn check(&self, _world: &World) -> Result<(), InputError> {
        Ok(())
    }

    /// Carries the command out. If it returns an error, it must have changed nothing.
    fn apply(self, world: &mut World) -> CommandResult;
}

/// What became of a command.
pub type CommandResult = Result<Reply, InputError>;

/// What a command tells its sender, by key. Often nothing.
#[derive(Serialize, Clone, Debug, Default, PartialEq)]
#[serde(transparent)]
pub struct Reply(Map<String, Value>);

impl Reply {
    /// Adds a key.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }
}

/// A command of any kind, as the JSON object that it travels as.
#[derive(Serialize, serde::Deserialize, Clone, Debug, PartialEq)]
#[serde(transparent)]
pub struct AnyCommand(#[serde(serialize_with = "write_json")] Value);

impl AnyCommand {
    /// The value of `do`, or an empty name if there is none.
    pub fn name(&self) -> &str {
        self.0["do"].as_str().unwrap_or_default()
    }

    fn named(name: &str, keys: serde_json::Result<Value>) -> Self {
        let mut object = Map::new();
        object.insert("do".to_owned(), name.into());
        match keys {
            Ok(Value::Object(mut keys)) => object.append(&mut keys),
            Ok(Value::Null) => {}
            other => panic!("the command `{name}` should become a JSON object: {other:?}"),
        }
        Self(Value::Object(object))
    }

    /// The JSON object.
    pub fn as_json(&self) -> &Value {
        &self.0
    }
}

impl From<Value> for AnyCommand {
    fn from(json: Value) -> Self {
        Self(json)
    }
}

impl<C: SimCommand> From<C> for AnyCommand {
    /// # Panics
    /// If the command is not a struct that JSON can hold.
    fn from(command: C) -> Self {
        Self::named(C::NAME, to_json(&command))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Registered {
    name: &'static str,
    help: &'static str,
    pub(super) recorded: bool,
    /// Whether a game's own command of the same name takes its place.
    yields: bool,
    check: fn(&Value, &World) -> Result<(), InputError>,
    apply: fn(&Value, &mut World) -> CommandResult,
}

impl Registered {
    fn of<C: SimCommand>() -> Self {
        fn checked<C: SimCommand>(json: &Value, world: &World) -> Result<C, InputError> {
            let command: C = read_beside(json, &["do"])?;
            command.check(world)?;
            Ok(command)
        }
        Self {
            name: C::NAME,
            help: C::HELP,
            recorded: C::RECORDED,
            yields: false,
            check: |json, world| checked::<C>(json, world).map(drop),
            apply: |json, world| checked::<C>(json, world)?.apply(world),
        }
    }

    pub(super) fn apply(self, command: &AnyCommand, world: &mut World) -> CommandResult {
        (self.apply)(&command.0, world)
    }
}

/// The commands that this app knows.
#[derive(Resource, Default)]
pub struct CommandRegistry {
    /// Sorted by name.
    commands: Vec<Registered>,
}

impl std::fmt::Debug for CommandRegistry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.names().collect();
        f.debug_struct("CommandRegistry").field("names", &names).finish_non_exhaustive()
    }
}

impl CommandRegistry {
    /// Each command's name and line of help, by name.
    pub fn help(&self) -> impl Iterator<Item = (&'static str, &'static str)> + '_ {
        self.commands.iter().map(|command| (command.name, command.help))
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.commands.iter().map(|command| command.name)
    }

    fn search(&self, name: &str) -> Result<usize, usize> {
        self.commands.binary_search_by_key(&name, |command| command.name)
    }

    fn add(app: &mut App, command: Registered) -> &mut App {
        let mut registry = app.resource_or_default::<Self>();
        match registry.search(command.name) {
            Err(index) => registry.commands.insert(index, command),
            Ok(index) if registry.commands[index].yields => registry.commands[index] = command,
            Ok(_) => assert!(command.yields, "two commands are `{}`", command.name),
        }
        app
    }

    /// Adds a command whose name was free in an earlier release, so that a game may have taken it.
    /// The game's command wins, whichever is added first.
    pub(crate) fn add_yielding<C: SimCommand>(app: &mut App) {
        Self::add(app, Registered { yields: true, ..Registered::of::<C>() });
    }

    /// Whether `name` is one of the yielding commands, and has not had to yield.
    #[cfg(any(feature = "station", feature = "lockstep"))]
    pub(crate) fn has_yielding(&self, name: &str) -> bool {
        self.search(name).is_ok_and(|index| self.commands[index].yields)
    }

    /// Whether `command` changes the world, and so goes into the journal.
    pub(crate) fn is_edit(&self, command: &AnyCommand) -> Result<bool, InputError> {
        Ok(self.find(command)?.recorded)
    }

    /// Reads `command` and runs its [`check`](SimCommand::check), without applying it.
    pub fn check(&self, command: &AnyCommand, world: &World) -> Result<(), InputError> {
        (self.find(command)?.check)(&command.0, world)
    }

    pub(super) fn find(&self, command: &AnyCommand) -> Result<Registered, InputError> {
        let Some(name) = command.0["do"].as_str() else {
            return Err(InputError::new("a command needs the key `do`, with its name as text"));
        };
        let unknown = |_| InputError::unknown("command", name, self.names()).under("do");
        self.search(name).map(|index| self.commands[index]).map_err(unknown)
    }
}

/// Adds commands to an app.
pub trait CommandAppExt: Sealed {
    /// Lets scenario events, the console, HTTP and Rust code send a `C`.
    ///
    /// # Panics
    /// If its name is taken. The server takes `save` and `load`, and its console answers `help` and
    /// `status` itself. `help` lists all the others.
    fn add_command<C: SimCommand>(&mut self) -> &mut Self;
}

impl CommandAppExt for App {
    fn add_command<C: SimCommand>(&mut self) -> &mut Self {
        CommandRegistry::add(self, Registered::of::<C>())
    }
}
