//! A raster as the dashboard gets it: two bytes a cell, compressed. `docs/server.md` describes the
//! format.

use serde_json::json;

use crate::scenario::{Layer, Raster};

/// A larger window is thinned out to about this many samples.
const MOST_SAMPLES: usize = 1 << 20;
const MOST_MARKS: usize = 100_000;
/// A cell's value is sent as a level from 0 to this. The one above says that the cell has no value.
const TOP_LEVEL: f32 = 254.0;
/// A range that is this many times as wide as the layer's own has an outlier, which on an even scale
/// would leave one colour for all the rest.
const STRETCHED: f32 = 40.0;
/// A logarithmic scale is about even over this share of the layer's own range.
const KNEE: f32 = 0.01;

/// Packs the part of `raster` from the corner `from` to the corner `to`, or the nearest cells to it.
/// Only with `may_bend` can its levels be on a logarithmic scale.
pub(super) fn pack(
    raster: &Raster,
    layer: &Layer,
    from: [Option<i32>; 2],
    to: [Option<i32>; 2],
    may_bend: bool,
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
        let row = |row: usize| {
            columns.clone().step_by(step).map(move |column| row * raster.width + column)
        };
        rows.clone().step_by(step).flat_map(row)
    };

    let [low, high] = raster.range(layer).map(|bound| bound.clamp(f32::MIN, f32::MAX));
    let own_span = layer.range[1] - layer.range[0];
    let bends = may_bend && (layer.logarithmic || high - low > own_span * STRETCHED);
    let knee = Some(own_span * KNEE).filter(|&knee| bends && knee > 0.0);
    let height_of =
        |value: f32| knee.map_or(value - low, |knee| libm::log1pf((value - low) / knee));
    let top_height = height_of(high);
    let level = |value: f32| match value {
        _ if value.is_nan() => u8::MAX,
        _ => (height_of(value) / top_height * TOP_LEVEL + 0.5).min(TOP_LEVEL) as u8,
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
        let index = kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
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
        "knee": knee,
        "kinds": kinds,
        "marks": marks.len(),
        "directions": !raster.directions.is_empty(),
    });
    let mut bytes = format!("{head}\n").into_bytes();
    bytes.extend(samples().map(|index| raster.ground[index] as u8));
    bytes.extend(samples().map(|index| level(raster.values[index])));
    bytes.extend(places);
    bytes.extend(marks);
    if !raster.directions.is_empty() {
        bytes.extend(samples().map(|index| raster.directions.get(index).unwrap_or(&0)));
    }
    miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 1)
}
