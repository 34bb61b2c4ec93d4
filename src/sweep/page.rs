//! The page of results: one file, with the rows as JSON and the script that draws them.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::plan::Plan;
use super::results::read_rows;
use crate::runtime::save::disk::replace_file;
use crate::scenario::FileError;

/// A browser takes a few seconds over this many rows. Of more, it gets a sample.
const MOST_ROWS: u64 = 200_000;
/// The page is one file, so the module that this line names takes its place.
const IMPORT: &str = r#"import { scale } from "./scale.js";"#;

pub(super) fn write(
    plan: &Plan,
    results: &Path,
    page: &Path,
    program: &str,
) -> Result<(), FileError> {
    let mut rows = 0_u64;
    read_rows(plan, results, &mut |_, _| {
        rows += 1;
        Ok(())
    })?;
    let one_in = rows.div_ceil(MOST_ROWS).max(1);
    let about = json!({
        "title": plan.file.path().file_name().unwrap_or_default().to_string_lossy(),
        "program": program,
        "runs": plan.runs(),
        "rows": rows,
        "oneIn": one_in,
        "seeds": plan.seeds(),
        "varied": plan.axes.iter().map(|axis| &*axis.path).collect::<Value>(),
        "reported": plan.report,
    });
    let write = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write!(
            out,
            "{}<style>\n{}</style>\n",
            include_str!("page/index.html"),
            include_str!("page/page.css")
        )?;
        write!(out, r#"<script id="data" type="application/json">[{}"#, inert(&about))?;
        let mut last_point = None;
        read_rows(plan, results, &mut |run, row| {
            // A hash picks the sample, since a fixed stride could miss the same values each time.
            if !xxh3_64(&run.to_le_bytes()).is_multiple_of(one_in) {
                return Ok(());
            }
            if last_point.replace(run / plan.seeds()) != Some(run / plan.seeds()) {
                write!(out, ",\n{}", inert(&plan.arguments(run).into()))?;
            }
            write!(out, ",\n{}", inert(&row.into()))
        })
        .map_err(io::Error::other)?;
        let script = include_str!("page/page.js").replace(IMPORT, include_str!("page/scale.js"));
        write!(out, "]</script>\n<script type=\"module\">\n{script}</script>\n")?;
        out.flush()
    };
    replace_file(page, &write).map_err(|error| FileError::new(page, error))
}

/// JSON in which no text can end the element that holds it.
fn inert(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
