//! What is known of a follower whose world has differed, and the two states that show it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::transfer::SharedSave;
use super::wire::{Finding, one_line};
use crate::runtime::journal::later::Later;
use crate::runtime::save::disk::replace_file;
use crate::{Change, StateDiff};

/// Where the states go, unless the plugin is told otherwise.
pub(super) const DEFAULT_FOLDER: &str = "desyncs";
/// A folder with this many pairs gets no more, so that no follower can fill the host's disk.
const MOST_KEPT: usize = 16;
const LONGEST_TEXT: usize = 500;

/// A difference between the host's world and a follower's. What differs is filled in a moment
/// after the frame, once the two states have been compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Desync {
    /// The follower's name.
    pub follower: String,
    /// The frame index of the first check that differed.
    pub frame: u64,
    /// That of the last one that agreed. The cause lies between the two.
    pub agreed_frame: u64,
    /// The key of the first part that differs.
    pub part: Option<String>,
    /// The number of the first entity that differs in it, as in [`SimId::get`](crate::SimId::get).
    pub entity: Option<u64>,
    /// The first field that differs.
    pub field: Option<String>,
    /// All that in one line, with the host's value and then the follower's.
    pub text: Option<String>,
    /// The folder that has `host.simsave` and `follower.simsave`.
    pub folder: Option<PathBuf>,
}

/// The first difference in `diff`.
pub(super) fn first_of(diff: &StateDiff) -> Finding {
    let Some(first) = diff.parts.first() else {
        return Finding {
            text: "the hashes differ, but the saves don't".into(),
            ..Finding::default()
        };
    };
    let change = first.changes.first();
    let others: Vec<&str> = diff.parts[1..].iter().map(|other| &other.part[..]).collect();
    let mut text =
        format!("{}: {}", first.part, change.map_or_else(String::new, Change::to_string));
    if !others.is_empty() {
        text += &format!(" (also in {})", others.join(", "));
    }
    Finding {
        part: one_line(&first.part, LONGEST_TEXT),
        entity: change.and_then(|change| change.entity).map_or(0, |id| id.get()),
        field: one_line(change.map_or("", |change| &change.field), LONGEST_TEXT),
        text: one_line(&text, LONGEST_TEXT),
    }
}

/// One side's count of desyncs, and its files.
pub(super) struct Desyncs {
    pub(super) count: u64,
    pub(super) last: Option<Desync>,
    folder: PathBuf,
    writing: Option<Later<()>>,
}

impl Desyncs {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { count: 0, last: None, folder, writing: None }
    }

    pub(super) fn begin(&mut self, follower: &str, frame: u64, agreed_frame: u64) -> Desync {
        tracing::error!(
            "desync: follower {follower} differs from the host at frame {frame}, and last agreed at \
             frame {agreed_frame}"
        );
        self.count += 1;
        let desync =
            Desync { follower: follower.to_owned(), frame, agreed_frame, ..Desync::default() };
        self.last.insert(desync).clone()
    }

    pub(super) fn explain(&mut self, desync: &mut Desync, finding: &Finding) {
        let given = |text: &str| Some(one_line(text, LONGEST_TEXT)).filter(|text| !text.is_empty());
        (desync.part, desync.field) = (given(&finding.part), given(&finding.field));
        (desync.entity, desync.text) =
            (Some(finding.entity).filter(|&id| id > 0), given(&finding.text));
        let (Desync { follower, frame, .. }, text) =
            (&*desync, one_line(&finding.text, LONGEST_TEXT));
        tracing::error!("desync: at frame {frame}, from the host to follower {follower}: {text}");
        self.last = Some(desync.clone());
    }

    /// Writes the two states. `own` is this side's, and `other` the save that the other has sent.
    pub(super) fn keep(
        &mut self,
        desync: &mut Desync,
        is_host: bool,
        own: Arc<SharedSave>,
        other: Vec<u8>,
    ) {
        let folder = match new_folder(&self.folder, desync.frame) {
            Ok(folder) => folder,
            Err(error) => {
                let folder = self.folder.display();
                return tracing::error!("desync: the states cannot be kept in {folder}: {error}");
            }
        };
        desync.folder = Some(folder.clone());
        self.last = Some(desync.clone());
        let is_large = other.len() > 1 << 20;
        let write = move || {
            let [host, follower] =
                ["host.simsave", "follower.simsave"].map(|name| folder.join(name));
            let (own_file, other_file) =
                if is_host { (&host, &follower) } else { (&follower, &host) };
            let written = (own.wait().map_err(io::Error::other))
                .and_then(|own| replace_file(own_file, &|out| out.write_all(own)))
                .and_then(|()| replace_file(other_file, &|out| out.write_all(&other)));
            let (host, follower) = (host.display(), follower.display());
            match written {
                Ok(()) => {
                    tracing::error!("desync: to see it all, run `simloop diff {host} {follower}`")
                }
                Err(error) => tracing::error!("desync: the states cannot be kept: {error}"),
            }
        };
        self.finish_writing();
        self.writing = Some(Later::start(is_large, Box::new(write)));
    }

    fn finish_writing(&mut self) {
        self.writing.take().into_iter().for_each(Later::wait);
    }
}

impl Drop for Desyncs {
    fn drop(&mut self) {
        self.finish_writing();
    }
}

/// Makes `frame-N` in `parent`, or the first of `frame-N.2`, `frame-N.3` and so on that is free.
fn new_folder(parent: &Path, frame: u64) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let is_pair = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with("frame-");
    if fs::read_dir(parent)?.flatten().filter(is_pair).count() >= MOST_KEPT {
        return Err(io::Error::other(format!("it has {MOST_KEPT} pairs already; delete some")));
    }
    let mut folder = parent.join(format!("frame-{frame}"));
    for number in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| folder),
        }
        folder = parent.join(format!("frame-{frame}.{number}"));
    }
    unreachable!("the folder has few entries")
}
