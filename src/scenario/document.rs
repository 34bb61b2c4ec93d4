//! A scenario's TOML, as the JSON values that sections and commands read, and the way from a key
//! back to its line.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::{Map, Number, Value};
use toml::de::{DeTable, DeValue};

use super::file::{FileError, read_text};
use crate::InputError;

/// A scenario file that is valid TOML. [`set_up`](Self::set_up) gives it meaning.
#[derive(Clone, Debug)]
pub struct Scenario {
    path: PathBuf,
    text: String,
    pub(super) keys: Map<String, Value>,
    /// Files that come with the scenario instead of lying beside it.
    attached: Vec<(&'static str, &'static str)>,
}

impl Scenario {
    /// Reads a scenario file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::parse(path.as_ref(), read_text(path.as_ref())?)
    }

    /// Reads a scenario from `text`. Errors name `path`, and the files that it names lie beside it.
    pub fn parse(path: impl Into<PathBuf>, text: impl Into<String>) -> Result<Self, FileError> {
        let (path, text) = (path.into(), trim_after_quotes(&text.into()));
        let mut scenario = Self { path, text, keys: Map::new(), attached: Vec::new() };
        let table = scenario.text.parse::<toml::Table>().map_err(|error| {
            scenario.error_at(error.span().map(|span| span.start), error.message().trim_end())
        })?;
        scenario.keys = to_object(table).map_err(|error| scenario.locate(&error))?;
        Ok(scenario)
    }

    /// Gives the scenario a file from memory, for one that is built into a program.
    #[must_use]
    pub fn with_file(mut self, name: &'static str, text: &'static str) -> Self {
        self.attached.push((name, text));
        self
    }

    /// Overrides the file's seed.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.keys.insert("seed".to_owned(), seed.into());
        self
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The value of a top-level key, as it is written.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(key)
    }

    /// Its own text under `name`, and then the files that came with it.
    #[cfg(feature = "cli")]
    pub(crate) fn files<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        std::iter::once((name, &*self.text)).chain(self.attached.iter().copied())
    }

    /// Reads a text file that the scenario names, and returns its path too, for errors.
    pub fn read_file(&self, name: &str) -> Result<(PathBuf, String), FileError> {
        let path = self.path.parent().unwrap_or(Path::new("")).join(name);
        match self.attached.iter().find(|(attached, _)| *attached == name) {
            Some((_, text)) => Ok((path, (*text).to_owned())),
            None => read_text(&path).map(|text| (path, text)),
        }
    }

    /// Turns an error about a key, with its whole path, into one about a line.
    pub fn locate(&self, error: &InputError) -> FileError {
        let named = error.path().iter().rev().find(|key| key.parse::<usize>().is_err());
        let cause = match named.filter(|key| !error.cause().contains(&format!("`{key}`"))) {
            Some(key) => format!("`{key}`: {}", error.cause()),
            None => error.cause().to_owned(),
        };
        self.error_at(self.offset(error.path()), cause)
    }

    /// An error in the text that is the value of `path`, at its `line` from 1 and `column` from 0.
    pub fn locate_in_text(
        &self,
        path: &[String],
        line: usize,
        column: usize,
        cause: impl Display,
    ) -> FileError {
        let offset = self.offset(path).unwrap_or(0);
        let mut opening = self.text[offset..].lines().next().unwrap_or_default().trim_end();
        opening = opening.trim_start_matches(['"', '\'']);
        if !opening.is_empty() {
            return self.error_at(Some(offset), cause);
        }
        // The text starts on the line after its quotes, so its lines are the file's.
        let line = self.line_of(offset) + line;
        FileError::new(&self.path, cause).at(&self.text, line, Some(column))
    }

    /// Where the value at `path` starts, or the nearest one above it that exists.
    fn offset(&self, path: &[String]) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, None);
        for key in path {
            let by_index = || value.get(key.parse::<usize>().ok()?);
            let Some(inner) = value.get(key.as_str()).or_else(by_index) else { break };
            (value, offset) = (inner.get_ref(), Some(inner.span().start));
        }
        offset
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    fn error_at(&self, offset: Option<usize>, cause: impl Display) -> FileError {
        let error = FileError::new(&self.path, cause);
        let Some(offset) = offset.map(|it| self.text.floor_char_boundary(it)) else { return error };
        let column = self.text[..offset].chars().rev().take_while(|&it| it != '\n').count();
        error.at(&self.text, self.line_of(offset), Some(column))
    }
}

/// Blanks that nobody can see after the opening quotes of a text would become its first line, and
/// so move a whole map down by a row.
fn trim_after_quotes(text: &str) -> String {
    let pieces = text.split_inclusive('\n').flat_map(|line| match line.trim_ascii_end() {
        bare if bare.ends_with(r#"""""#) || bare.ends_with("'''") => [bare, "\n"],
        _ => [line, ""],
    });
    pieces.collect()
}

fn to_object(table: toml::Table) -> Result<Map<String, Value>, InputError> {
    let entry = |(key, value)| match to_json(value) {
        Ok(value) => Ok((key, value)),
        Err(error) => Err(error.under(key)),
    };
    table.into_iter().map(entry).collect()
}

/// Serde's own conversion would turn `inf` and `nan` into null without a word.
fn to_json(value: toml::Value) -> Result<Value, InputError> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Table(table) => to_object(table)?.into(),
        toml::Value::Float(number) => Number::from_f64(number)
            .ok_or_else(|| InputError::new(format!("{number} is not a finite number")))?
            .into(),
        toml::Value::Datetime(_) => return Err(InputError::new("a date or time has no use here")),
        toml::Value::Array(items) => (items.into_iter().enumerate())
            .map(|(index, item)| to_json(item).map_err(|error| error.under(index)))
            .collect::<Result<_, _>>()?,
    })
}
