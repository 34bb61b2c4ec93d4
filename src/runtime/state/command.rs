//! The open registry of commands: the only way in which the outside changes a world.
//!
//! A command travels as a JSON object whose `do` key names it, whether it comes from a scenario,
//! the console, HTTP, the journal or Rust.

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::input::{InputError, read_beside};
use crate::runtime::sealed::Sealed;

/// A change to the world that is applied between two steps. It is a struct whose named fields, if
/// it has any, are the command's keys.
///
/// ```
/// # use bevy_simloop::prelude::*;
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
pub struct AnyCommand(Value);

impl AnyCommand {
    /// The value of `do`, or an empty name if there is none.
    pub fn name(&self) -> &str {
        self.0["do"].as_str().unwrap_or_default()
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
        let mut object = Map::from_iter([("do".to_owned(), C::NAME.into())]);
        match serde_json::to_value(command) {
            Ok(Value::Object(keys)) => object.extend(keys),
            Ok(Value::Null) => {}
            other => panic!("the command `{}` should become a JSON object: {other:?}", C::NAME),
        }
        Self(Value::Object(object))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Registered {
    help: &'static str,
    pub(crate) recorded: bool,
    check: fn(&Value, &World) -> Result<(), InputError>,
    apply: fn(&Value, &mut World) -> CommandResult,
}

impl Registered {
    pub(crate) fn apply(self, command: &AnyCommand, world: &mut World) -> CommandResult {
        let reply = (self.apply)(&command.0, world);
        world.flush();
        reply
    }
}

/// The commands that this app knows.
#[derive(Resource, Default)]
pub struct CommandRegistry(BTreeMap<&'static str, Registered>);

impl std::fmt::Debug for CommandRegistry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CommandRegistry").field("names", &self.0.keys()).finish_non_exhaustive()
    }
}

impl CommandRegistry {
    /// Each command's name and line of help, by name.
    pub fn help(&self) -> impl Iterator<Item = (&'static str, &'static str)> + '_ {
        self.0.iter().map(|(&name, command)| (name, command.help))
    }

    /// Reads `command` and runs its [`check`](SimCommand::check), without applying it.
    pub fn check(&self, command: &AnyCommand, world: &World) -> Result<(), InputError> {
        (self.find(command)?.check)(&command.0, world)
    }

    pub(crate) fn find(&self, command: &AnyCommand) -> Result<Registered, InputError> {
        let Some(name) = command.0["do"].as_str() else {
            return Err(InputError::new("a command needs the key `do`, with its name as text"));
        };
        let unknown = || InputError::unknown("command", name, self.0.keys()).under("do");
        self.0.get(name).copied().ok_or_else(unknown)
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
        fn checked<C: SimCommand>(json: &Value, world: &World) -> Result<C, InputError> {
            let command: C = read_beside(json, &["do"])?;
            command.check(world).map(|()| command)
        }
        let command = Registered {
            help: C::HELP,
            recorded: C::RECORDED,
            check: |json, world| checked::<C>(json, world).map(drop),
            apply: |json, world| checked::<C>(json, world)?.apply(world),
        };
        let mut registry = self.world_mut().get_resource_or_init::<CommandRegistry>();
        assert!(registry.0.insert(C::NAME, command).is_none(), "two commands are `{}`", C::NAME);
        self
    }
}
