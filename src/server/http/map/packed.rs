//! A raster as the dashboard gets it: two bytes a cell, compressed. `docs/server.md` describes the
//! format.

use serde_json::json;

use crate::scenario::{Layer, Raster};

/// A larger window is thinned out to about this many samples.
const MOST_SAMPLES: usize = 1 << 20;
const MOST_MARKS: usize = 100_000;
/// Levels go from 0 to this. The one above says that a cell has no value.
const TOP_LEVEL: f32 = 254.0;

/// Packs the part of `raster` from the corner `from` to the corner `to`, or the nearest cells to it.
pub(super) fn pack(
    raster: &Raster,
    layer: &Layer,
    from: [Option<i32>; 2],
    to: [Option<i32>; 2],
) -> Vec<u8> {
    let size = [raster.width, raster.height];
    let offset = |at: i32, axis: usize| {
        (i64::from(at) - i64::from(raster.origin[axis])).clamp(0, size[axis] as i64 - 1) as usize
    };
    let [left, top] = [0, 1].map(|axis| from[axis].map_or(0, |at| offset(at, axis)));
    let [right, bottom] = [0, 1].map(|axis| offset(to[axis].unwrap_or(i32::MAX), axis));
    let (columns, rows) = (left..=right.max(left), top..=bottom.max(top));
    let (width, height) = (columns.end() - left + 1, rows.end() - top + 1);
    let fits = |step: &usize| width.div_ceil(*step) * height.div_ceil(*step) <= MOST_SAMPLES;
    let step = (1..).find(fits).unwrap_or(1);
    let samples = || {
        let row = |row: usize| columns.clone().step_by(step).map(move |it| row * raster.width + it);
        rows.clone().step_by(step).flat_map(row)
    };

    let [low, high] = raster.range(layer).map(|it| it.clamp(f32::MIN, f32::MAX));
    let level = |value: f32| match value {
        _ if value.is_nan() => u8::MAX,
        _ => ((value - low) / (high - low) * TOP_LEVEL + 0.5).min(TOP_LEVEL) as u8,
    };

    let (mut kinds, mut places, mut marks) = (Vec::new(), Vec::new(), Vec::new());
    let inside = raster.marks.iter().filter_map(|mark| {
        let index = raster.index(mark.at)?;
        let (column, row) = (index % raster.width, index / raster.width);
        let shown = columns.contains(&column) && rows.contains(&row);
        shown.then(|| (((row - top) * width + column - left) as u32, mark.kind))
    });
    let thinning = inside.clone().count().div_ceil(MOST_MARKS).max(1);
    for (place, kind) in inside.step_by(thinning) {
        let index = kinds.iter().position(|it| *it == kind).unwrap_or_else(|| {
            kinds.push(kind);
            kinds.len() - 1
        });
        places.extend(place.to_le_bytes());
        marks.push(u8::try_from(index).unwrap_or(u8::MAX));
    }

    let head = json!({
        "left": i64::from(raster.origin[0]) + left as i64,
        "top": i64::from(raster.origin[1]) + top as i64,
        "width": width,
        "height": height,
        "step": step,
        "layer": layer.name,
        "unit": layer.unit,
        "range": [low, high],
        "kinds": kinds,
        "marks": marks.len(),
    });
    let mut bytes = format!("{head}\n").into_bytes();
    bytes.extend(samples().map(|index| raster.ground[index] as u8));
    bytes.extend(samples().map(|index| level(raster.values[index])));
    bytes.extend(places);
    bytes.extend(marks);
    miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 1)
}
