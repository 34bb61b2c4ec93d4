//! A scenario's TOML, as the JSON values that sections and commands read, and the way from a key
//! back to its line.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::file::{FileError, read_text};
use super::setting::Setting;
use super::tree::{Tree, TreeError};
use crate::InputError;

/// A scenario file that is valid TOML. [`set_up`](Self::set_up) gives it meaning.
///
/// ```
/// # use bevy_simloop::{Harness, Random, scenario::Scenario};
/// let mut sim = Harness::new();
/// let script = Scenario::parse("short.toml", "seed = 7\nticks = 40")?.set_up(sim.world_mut())?;
/// assert_eq!((sim.get::<Random>().seed(), script.last_tick()), (7, Some(40)));
/// # Ok::<(), bevy_simloop::scenario::FileError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    path: PathBuf,
    text: String,
    pub(super) tree: Tree,
    /// Files that come with the scenario instead of lying beside it.
    attached: Vec<(&'static str, &'static str)>,
    /// What was set, each with the keys and indices that its path stands for.
    settings: Vec<(Setting, Vec<String>)>,
    /// The name and text of each file that it or a copy has read, if those are kept.
    remembered: Option<Arc<Mutex<Vec<(String, String)>>>>,
}

impl Scenario {
    /// Reads a scenario file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::parse(path.as_ref(), read_text(path.as_ref())?)
    }

    /// Reads a scenario from `text`. Errors name `path`, and the files that it names lie beside it.
    pub fn parse(path: impl Into<PathBuf>, text: impl Into<String>) -> Result<Self, FileError> {
        let (path, text) = (path.into(), trim_after_quotes(&text.into()));
        let (attached, settings) = (Vec::new(), Vec::new());
        let scenario =
            Self { path, text, tree: Tree::default(), attached, settings, remembered: None };
        match Tree::parse(&scenario.text) {
            Ok(tree) => Ok(Self { tree, ..scenario }),
            Err(TreeError::Value(error)) => Err(scenario.locate(&error)),
            Err(TreeError::Syntax(error)) => {
                Err(scenario
                    .error_at(error.span().map(|span| span.start), error.message().trim_end()))
            }
        }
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
        self.tree.keys.insert("seed".to_owned(), seed.into());
        self
    }

    /// Overrides one key. Whether a section knows the key and takes the value shows in
    /// [`set_up`](Self::set_up).
    pub fn set(&mut self, setting: &Setting) -> Result<(), FileError> {
        let keys = setting.apply(&mut self.tree).map_err(|error| self.blame(setting, &error))?;
        self.settings.push((setting.clone(), keys));
        Ok(())
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The value of a top-level key, as it is written.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.tree.get(key)
    }

    /// Its own text under `name`, and then the files that came with it.
    #[cfg(feature = "cli")]
    pub(crate) fn files<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        std::iter::once((name, &*self.text)).chain(self.attached.iter().copied())
    }

    /// Reads a text file that the scenario names, and returns its path too, for errors.
    pub fn read_file(&self, name: &str) -> Result<(PathBuf, String), FileError> {
        let (path, mut remembered) = (self.beside(name), self.remembered());
        let attached = self.attached.iter().map(|(name, text)| (&**name, &**text));
        let read_before = remembered.iter().flat_map(|files| files.iter());
        let mut known = attached.chain(read_before.map(|(name, text)| (&**name, &**text)));
        if let Some((_, text)) = known.find(|(known, _)| *known == name) {
            return Ok((path, text.to_owned()));
        }
        let text = read_text(&path)?;
        if let Some(files) = &mut remembered {
            files.push((name.to_owned(), text.clone()));
        }
        Ok((path, text))
    }

    /// The path of a file that the scenario names.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(name)
    }

    fn remembered(&self) -> Option<MutexGuard<'_, Vec<(String, String)>>> {
        Some(self.remembered.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Turns an error about a key, with its whole path, into one about a line.
    pub fn locate(&self, error: &InputError) -> FileError {
        let named = error.path().iter().rev().find(|key| key.parse::<usize>().is_err());
        let cause = match named.filter(|key| !error.cause().contains(&format!("`{key}`"))) {
            Some(key) => format!("`{key}`: {}", error.cause()),
            None => error.cause().to_owned(),
        };
        match self.setting_near(error.path()) {
            Some(setting) => self.blame(setting, &cause),
            None => self.error_at(self.tree.offset(&self.text, error.path()), cause),
        }
    }

    /// The last setting of `path` or of a table above it, or else of something under it. The text
    /// no longer tells what stands there.
    fn setting_near(&self, path: &[String]) -> Option<&Setting> {
        let mut settings = self.settings.iter().rev().filter(|_| !path.is_empty());
        let above = settings.clone().find(|(_, keys)| path.starts_with(keys));
        Some(&above.or_else(|| settings.find(|(_, keys)| keys.starts_with(path)))?.0)
    }

    fn blame(&self, setting: &Setting, cause: &dyn Display) -> FileError {
        FileError::new(&self.path, setting.blame(cause))
    }

    /// An error in the text that is the value of `path`, at its `line` from 1 and `column` from 0.
    pub fn locate_in_text(
        &self,
        path: &[String],
        line: usize,
        column: usize,
        cause: impl Display,
    ) -> FileError {
        if let Some(setting) = self.setting_near(path) {
            return self.blame(setting, &cause);
        }
        let offset = self.tree.offset(&self.text, path).unwrap_or(0);
        let mut opening = self.text[offset..].lines().next().unwrap_or_default().trim_end();
        opening = opening.trim_start_matches(['"', '\'']);
        if !opening.is_empty() {
            return self.error_at(Some(offset), cause);
        }
        // The text starts on the line after its quotes, so its lines are the file's.
        let line = self.line_of(offset) + line;
        FileError::new(&self.path, cause).at(&self.text, line, Some(column))
    }

    /// Where each entry of the top-level list `key` starts, as `file:line`. Past the last one, and for
    /// a list that was replaced, it is the file alone.
    #[cfg(feature = "cli")]
    pub(crate) fn entry_places(&self, key: &str) -> impl Iterator<Item = String> {
        let (mut line, mut counted, file) = (1, 0, self.path.display());
        let is_replaced = self.settings.iter().any(|(_, keys)| *keys == [key]);
        let offsets = self.tree.entry_offsets(&self.text, key).into_iter();
        let alone = std::iter::repeat(file.to_string());
        let with_lines = offsets.filter(move |_| !is_replaced).map(move |offset| {
            line +=
                self.text[std::mem::replace(&mut counted, offset)..offset].matches('\n').count();
            format!("{file}:{line}")
        });
        with_lines.chain(alone)
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    fn error_at(&self, offset: Option<usize>, cause: impl Display) -> FileError {
        let error = FileError::new(&self.path, cause);
        let Some(offset) = offset.map(|offset| self.text.floor_char_boundary(offset)) else {
            return error;
        };
        let column = self.text[..offset].chars().rev().take_while(|&letter| letter != '\n').count();
        error.at(&self.text, self.line_of(offset), Some(column))
    }
}

#[cfg(feature = "sweep")]
impl Scenario {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.tree.keys.keys().map(String::as_str)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// From now on it and its copies read each file only once, and those in `known` not at all.
    pub(crate) fn remembering_files(self, known: Vec<(String, String)>) -> Self {
        Self { remembered: Some(Arc::new(Mutex::new(known))), ..self }
    }

    /// The paths of the files that are remembered.
    pub(crate) fn paths_read(&self) -> Vec<PathBuf> {
        let files = self.remembered();
        files.iter().flat_map(|files| files.iter()).map(|(name, _)| self.beside(name)).collect()
    }

    /// Among its last `count` settings, the index of one that has replaced another, and of that.
    pub(crate) fn overlap_among_last(&self, count: usize) -> Option<(usize, usize)> {
        let settings = &self.settings[self.settings.len() - count..];
        settings.iter().enumerate().find_map(|(later, (_, keys))| {
            let is_replaced = |(_, earlier): &(_, Vec<String>)| earlier.starts_with(keys);
            Some((later, settings[..later].iter().position(is_replaced)?))
        })
    }

    /// The name and text of each file that is remembered.
    pub(crate) fn files_read(&self) -> Vec<(String, String)> {
        self.remembered().map(|files| files.clone()).unwrap_or_default()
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
