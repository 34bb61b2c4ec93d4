//! `--csv`: a row for each tick, and a column for each reading of each named thing.
//!
//! Things can appear at any tick, so the rows wait in a temporary file until the header is known.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::Path;

use bevy_ecs::prelude::*;
use indexmap::IndexSet;
use serde_json::Value;

use crate::scenario::reading;
use crate::sweep::cell;
use crate::{SimClock, TickCounter};

pub(super) struct CsvLog {
    out: File,
    rows: csv::Writer<BufWriter<File>>,
    /// The columns' names, which are paths into the report. They begin with `things.`, so a
    /// spreadsheet cannot take a thing's name for a formula.
    columns: IndexSet<String, std::hash::RandomState>,
}

impl CsvLog {
    /// Opens the file, which keeps what it holds until there are rows to put in its place.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let out = File::options().write(true).create(true).truncate(false).open(path)?;
        let rows = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(BufWriter::new(tempfile::tempfile()?));
        let columns = ["tick", "time_s"].map(str::to_owned).into_iter().collect();
        Ok(Self { out, rows, columns })
    }

    pub(super) fn add_row(&mut self, world: &World) -> io::Result<()> {
        let (tick, clock) = (world.resource::<TickCounter>().count(), world.resource::<SimClock>());
        let mut row = vec![tick.to_string(), clock.elapsed_s().to_string()];
        if let Some(things) = reading(world, "things") {
            self.add_cells("things".to_owned(), things, &mut row);
        }
        Ok(self.rows.write_record(row)?)
    }

    fn add_cells(&mut self, path: String, value: Value, row: &mut Vec<String>) {
        let cell = match value {
            Value::Object(table) => {
                for (key, value) in
                    table.into_iter().filter(|(key, value)| key != "kind" || value.is_object())
                {
                    self.add_cells(format!("{path}.{key}"), value, row);
                }
                return;
            }
            plain => cell(&plain),
        };
        let (column, _) = self.columns.insert_full(path);
        row.resize(row.len().max(column + 1), String::new());
        row[column] = cell;
    }

    pub(super) fn finish(self) -> io::Result<()> {
        let mut rows =
            self.rows.into_inner().map_err(csv::IntoInnerError::into_error)?.into_inner()?;
        rows.rewind()?;
        let mut rows = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(BufReader::new(rows));
        if self.out.metadata()?.is_file() {
            self.out.set_len(0)?;
        }
        let mut out = csv::Writer::from_writer(self.out);
        out.write_record(&self.columns)?;
        for row in rows.records() {
            out.write_record(row?.iter().chain(std::iter::repeat("")).take(self.columns.len()))?;
        }
        out.flush()
    }
}
