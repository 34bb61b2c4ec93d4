//! The CSV file: finding how far it has got, and adding to it.
//!
//! Rows that are there count as this sweep's if their columns, seeds and values are, if the
//! fingerprint beside them is, and if one of them comes out the same when it is run again. Only that
//! last test can tell that the program has changed. Nothing is written until all have passed.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::plan::Plan;
use super::row::{OK, Row};
use super::summary::Summary;
use super::workers::Runs;
use crate::runtime::save::disk::replace_file;
use crate::scenario::FileError;

pub(super) struct Results<'a> {
    plan: &'a Plan,
    path: &'a Path,
    file: File,
    summary: Summary,
    /// A row of the file that is being run again, with its number.
    witness: Option<(u64, Row)>,
    /// How long the file's header and whole rows are, if they are written our way.
    clean_bytes: u64,
}

/// Where the fingerprint of the sweep that wrote `results` is kept.
pub(super) fn fingerprint_file(results: &Path) -> PathBuf {
    let target = results.is_symlink().then(|| results.canonicalize().ok()).flatten();
    target.as_deref().unwrap_or(results).with_added_extension("sweep")
}

fn foreign(path: &Path, cause: &str) -> FileError {
    FileError::new(path, format!("{cause}. It is left as it is; remove it, or name another file"))
}

impl<'a> Results<'a> {
    pub fn open(plan: &'a Plan, path: &'a Path, share: Range<u64>) -> Result<Self, FileError> {
        let file = open_locked(path).map_err(|error| FileError::new(path, error))?;
        let mut summary = Summary::new(plan, share.clone());
        let (mut witness, mut clean_bytes) = (None::<(u64, Row)>, encode(&plan.header()).len());
        read_rows(plan, path, &mut |run, row| {
            summary.add(run, &row);
            clean_bytes += encode(&row).len();
            // The message of a fault has a line number, which a harmless edit can change.
            let rank = |row: &Row| (row[row.len() - 1] == OK, !row[row.len() - 2].is_empty());
            if rank(&row) >= witness.as_ref().map_or((false, true), |(_, best)| rank(best)) {
                witness = Some((run, row));
            }
            Ok(())
        })?;
        let (there, beside) = (summary.keep_rows(), fingerprint_file(path));
        if !there.is_empty()
            && fs::read_to_string(&beside).is_ok_and(|text| text.trim() != plan.fingerprint())
        {
            let (cause, beside) = ("it is from another sweep or scenario", beside.display());
            return Err(foreign(path, &format!("{cause}, as {beside} shows")));
        } else if !(there.start..=there.end).contains(&share.start) {
            let cause = format!("it has the runs {there:?}, which {share:?} cannot follow");
            return Err(foreign(path, &cause));
        }
        let mut results =
            Self { plan, path, file, summary, witness, clean_bytes: clean_bytes as u64 };
        if results.witness.is_none() {
            results.begin()?;
        }
        Ok(results)
    }

    pub fn runs_to_do(&self) -> Runs {
        Runs { again: self.witness.as_ref().map(|(run, _)| *run), new: self.summary.runs_left() }
    }

    /// Takes the row of the next of [`runs_to_do`](Self::runs_to_do).
    pub fn take(&mut self, row: Row) -> Result<(), FileError> {
        let Some((run, earlier)) = self.witness.take() else {
            self.summary.add(self.summary.runs_left().start, &row);
            return self.file.write_all(&encode(&row)).map_err(|error| self.error(error));
        };
        // Passing the time limit now says nothing about the earlier row.
        let is_late = row.last() == Some(&self.plan.too_slow());
        if let Some(column) =
            (0..row.len()).rfind(|&column| !is_late && row[column] != earlier[column])
        {
            let cause = format!(
                "its run {run} has `{}` for `{}`, and now gives `{}`. So it is from another sweep \
                 or program, a spreadsheet has saved it, or the game fails `verify`",
                earlier[column],
                self.plan.header()[column],
                row[column],
            );
            return Err(foreign(self.path, &cause));
        }
        self.begin()
    }

    pub fn finish(self) -> Result<Summary, FileError> {
        if self.path.is_file() {
            self.file.sync_all().map_err(|error| self.error(error))?;
        }
        Ok(self.summary.finish())
    }

    fn error(&self, error: io::Error) -> FileError {
        FileError::new(self.path, error)
    }

    /// Makes the file ready for more rows. One that a kill has torn, or an editor has saved in its
    /// own way, is written anew.
    fn begin(&mut self) -> Result<(), FileError> {
        let (plan, path, header) = (self.plan, self.path, encode(&self.plan.header()));
        let found = self.file.metadata().map_err(|error| self.error(error))?;
        if !found.is_file() {
            return self.file.write_all(&header).map_err(|error| self.error(error));
        }
        let (beside, line) = (fingerprint_file(path), plan.fingerprint() + "\n");
        replace_file(&beside, &|out| out.write_all(line.as_bytes()))
            .map_err(|error| FileError::new(&beside, error))?;
        let written = match found.len() {
            0 => self.file.write_all(&header),
            bytes if bytes == self.clean_bytes => Ok(()),
            _ => replace_file(path, &|out| {
                let mut out = io::BufWriter::new(out);
                out.write_all(&header)?;
                read_rows(plan, path, &mut |_, row| out.write_all(&encode(&row)))
                    .map_err(io::Error::other)?;
                out.flush()
            })
            .and_then(|()| open_locked(path).map(|file| self.file = file)),
        };
        written.map_err(|error| self.error(error))
    }
}

fn open_locked(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    // Elsewhere a lock would keep out readers too, this process included.
    match (cfg!(unix) && path.is_file()).then(|| file.try_lock()) {
        Some(Err(TryLockError::WouldBlock)) => Err(io::Error::other("another sweep is writing it")),
        _ => Ok(file),
    }
}

fn encode(row: &Row) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(row).expect("memory takes any row");
    writer.into_inner().expect("memory takes any row")
}

/// Hands each whole row of the file to `take`, with its run's number. A pipe or a device has none.
pub(super) fn read_rows(
    plan: &Plan,
    path: &Path,
    take: &mut dyn FnMut(u64, Row) -> io::Result<()>,
) -> Result<(), FileError> {
    let failed = |error: io::Error| FileError::new(path, error);
    let (header, found) = (plan.header(), path.metadata().map_err(failed)?);
    let (bytes, first_line) = (found.len(), encode(&header));
    if !found.is_file()
        || bytes <= first_line.len() as u64
            && first_line.starts_with(&fs::read(path).map_err(failed)?)
    {
        return Ok(());
    }
    let (mut file, mut last_byte) = (File::open(path).map_err(failed)?, [0]);
    (file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last_byte)))
        .and_then(|()| file.rewind())
        .map_err(failed)?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(BufReader::new(file));
    let (mut record, mut next, mut has_header) = (csv::ByteRecord::new(), None, false);
    while reader.read_byte_record(&mut record).map_err(|error| failed(error.into()))? {
        let row: Row =
            record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
        // An editor may have dropped the last line's end. No other status begins as `ok` does.
        let is_ended = last_byte == *b"\n" || row.last().is_some_and(|status| status == OK);
        let is_torn = reader.position().byte() == bytes && (!is_ended || row.len() < header.len());
        if row.iter().all(|cell| cell.trim().is_empty()) || has_header && is_torn {
            continue;
        } else if !has_header && row != header {
            let (found, wanted) = (row.join(","), header.join(","));
            let cause = format!(
                "it begins with `{found:.200}`, and not with this sweep's columns, `{wanted}`"
            );
            return Err(foreign(path, &cause));
        } else if std::mem::replace(&mut has_header, true) {
            let run = next.or(row[0].parse().ok()).unwrap_or(0);
            if let Some(cause) = misfit(plan, &header, run, &row) {
                let line = record.position().map_or(0, csv::Position::line);
                return Err(foreign(path, &format!("line {line} is not this sweep's: {cause}")));
            }
            take(run, row).map_err(failed)?;
            next = Some(run + 1);
        }
    }
    Ok(())
}

/// Why `row` cannot be that of `run`.
fn misfit(plan: &Plan, header: &Row, run: u64, row: &Row) -> Option<String> {
    if run >= plan.runs() {
        return Some(format!("the sweep has only {} runs", plan.runs()));
    } else if row.len() != header.len() {
        return Some(format!("it has {} cells, and not {}", row.len(), header.len()));
    }
    let (wanted, hash, status) = (plan.first_cells(run), &row[row.len() - 2], &row[row.len() - 1]);
    let is_hash = hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok();
    if let Some(at) = (0..wanted.len()).find(|&column| row[column] != wanted[column]) {
        Some(format!("its `{}` is {:?}, and not {:?}", header[at], row[at], wanted[at]))
    } else if status != OK && !status.contains(": ") {
        Some(format!("{status:?} is no status"))
    } else {
        (!is_hash && (status == OK || !hash.is_empty())).then(|| format!("{hash:?} is no hash"))
    }
}
