//! `simloop paths`: answers a Moving AI query file in parallel, and fails if any length differs
//! from the listed one by more than the file's rounding explains.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;

use super::failure::{Failure, print};
use crate::Pool;
use crate::city::{
    JumpPointSearch, PathQuery, PathSolver, StreetMap, parse_map, parse_queries, parse_waterways,
};
use crate::scenario::read_text;

/// The queries in a batch. Paths get longer through a query file, so only small batches keep the
/// threads evenly loaded.
const BATCH: usize = 16;
const MOST_LISTED: usize = 10;

#[derive(Args, Debug)]
pub(super) struct Paths {
    /// A Moving AI street map (.map)
    map: PathBuf,
    /// Its queries, each with the length of a shortest path (.scen)
    scen: PathBuf,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

impl Paths {
    pub(super) fn execute(self, pool: &Pool) -> Result<(), Failure> {
        let text = read_text(&self.map)?;
        let map = parse_map(&text).map_err(|error| error.in_file(&self.map, &text))?;
        let water = text.contains('W').then(|| parse_waterways(&text)).transpose();
        let water = water.map_err(|error| error.in_file(&self.map, &text))?;
        let text = read_text(&self.scen)?;
        let queries =
            parse_queries(&text, &map).map_err(|error| error.in_file(&self.scen, &text))?;

        let started = Instant::now();
        let lengths = answer(&map, water.as_ref(), &queries, pool);
        let seconds = started.elapsed().as_secs_f64();
        let rate = if queries.is_empty() { 0.0 } else { queries.len() as f64 / seconds };

        let mismatches: Vec<_> = (queries.iter().zip(&lengths))
            .filter(|(query, found)| {
                found.is_none_or(|length| (length - query.length).abs() > query.tolerance)
            })
            .collect();
        if self.json {
            print(json!({
                "queries": queries.len(),
                "mismatches": mismatches.len(),
                "queries_per_second": rate,
                "threads": pool.threads(),
                "lengths": lengths,
            }))?;
        } else {
            let [queries, mismatches] =
                [queries.len(), mismatches.len()].map(|count| HumanCount(count as u64));
            print(format_args!(
                "queries {queries}, mismatches {mismatches}, threads {}: {} queries a second",
                pool.threads(),
                HumanCount(rate as u64),
            ))?;
        }
        if mismatches.is_empty() { Ok(()) } else { Err(self.failure(&mismatches)) }
    }

    fn failure(&self, mismatches: &[(&PathQuery, &Option<f64>)]) -> Failure {
        let describe = |&(query, found): &(&PathQuery, &Option<f64>)| {
            let PathQuery { line, start, goal, length, .. } = query;
            let found = match found {
                Some(found) => {
                    format!("the shortest path from {start} to {goal} is {found:.8} long")
                }
                None => format!("no path leads from {start} to {goal}"),
            };
            format!("{}:{line}: {found}, but the file lists {length}", self.scen.display())
        };
        let mut lines: Vec<String> = mismatches.iter().take(MOST_LISTED).map(describe).collect();
        if mismatches.len() > MOST_LISTED {
            lines.push(format!("and {} more", mismatches.len() - MOST_LISTED));
        }
        Failure::check(lines.join("\nerror: "))
    }
}

/// The length of a shortest path for each query, if there is a path. One that starts on water stays
/// on it.
fn answer(
    land: &StreetMap,
    water: Option<&StreetMap>,
    queries: &[PathQuery],
    pool: &Pool,
) -> Vec<Option<f64>> {
    let (solver, mut lengths) = (JumpPointSearch::default(), vec![None; queries.len()]);
    pool.for_each(queries.chunks(BATCH).zip(lengths.chunks_mut(BATCH)), |(queries, lengths)| {
        for (query, length) in queries.iter().zip(lengths) {
            let map = water.filter(|water| water.is_open(query.start)).unwrap_or(land);
            *length = solver.find_path(map, query.start, query.goal).map(|path| path.length());
        }
    });
    lengths
}
