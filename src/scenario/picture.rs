//! A picture of every map in a world: each deck's first layer, one under the other, above a
//! colour scale with its end values.

use std::io::Write;

use bevy_ecs::prelude::*;
use thiserror::Error;

use super::map::{Ground, MapViews, Raster};

type Colour = [u8; 3];

const BACKGROUND: Colour = [13, 17, 26];
const INK: Colour = [236, 239, 244];
/// From low to high, rising in lightness, so that it reads without colour vision too.
const RAMP: [Colour; 5] =
    [[44, 24, 84], [52, 88, 160], [36, 152, 150], [124, 204, 100], [250, 232, 96]];
const WIDTH_AIMED_AT: usize = 1200;
const MARGIN: usize = 12;
const LEGEND_HEIGHT: usize = 15;
const MOST_PIXELS: usize = 1 << 27;

/// Why no picture was written.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum PictureError {
    /// No plugin has a map in this world.
    #[error("this world has no map to draw")]
    NoMap,
    /// The maps would take more than 134 million pixels.
    #[error("the map is too large to draw")]
    TooLarge,
    /// Encoding or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

struct Canvas {
    width: usize,
    pixels: Vec<Colour>,
}

/// Writes a PNG of the maps in `world`. Returns a line for each on what its colours mean.
pub fn write_png(world: &World, out: impl Write) -> Result<Vec<String>, PictureError> {
    let mut maps = Vec::new();
    for (view, bounds) in MapViews::of(world) {
        let Some(layer) = view.layers(world).into_iter().next() else { continue };
        let span = |axis: usize| u128::from(bounds.max[axis].abs_diff(bounds.min[axis])) + 1;
        if span(0) * (span(1) + MARGIN as u128) * span(2) > MOST_PIXELS as u128 {
            return Err(PictureError::TooLarge);
        }
        let draw = |deck| Raster::draw(view, world, bounds, &layer.name, deck);
        let decks: Vec<Raster> = (bounds.min[2]..=bounds.max[2]).map(draw).collect();
        maps.push((view.name(), layer, decks));
    }
    let scale_of = |decks: &[Raster]| {
        let tall = decks[0].height * decks.len() / 2;
        (WIDTH_AIMED_AT / decks[0].width.max(tall)).clamp(1, 32)
    };
    let widest = maps.iter().map(|(.., decks)| decks[0].width * scale_of(decks)).max();
    let width = widest.ok_or(PictureError::NoMap)?.max(240) + 2 * MARGIN;
    let rows = |decks: &[Raster]| (decks[0].height * scale_of(decks) + MARGIN) * decks.len();
    let height =
        MARGIN + maps.iter().map(|(.., deck)| rows(deck) + LEGEND_HEIGHT + MARGIN).sum::<usize>();
    if width * height > MOST_PIXELS {
        return Err(PictureError::TooLarge);
    }

    let mut canvas = Canvas { width, pixels: vec![BACKGROUND; width * height] };
    let (mut top, mut captions) = (MARGIN, Vec::new());
    for (name, layer, decks) in &maps {
        let widen = |[low, high]: [f32; 2], [l, h]: [f32; 2]| [low.min(l), high.max(h)];
        let range = decks.iter().map(|deck| deck.range(layer)).fold(layer.range, widen);
        for deck in decks {
            canvas.deck(deck, range, top, scale_of(decks));
            top += deck.height * scale_of(decks) + MARGIN;
        }
        canvas.legend(range, top);
        top += LEGEND_HEIGHT + MARGIN;
        let [low, high] = range;
        captions.push(format!("{name}: {} from {low:.1} to {high:.1} {}", layer.name, layer.unit));
    }

    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(canvas.pixels.as_flattened())?;
        writer.finish()
    });
    written.map_err(std::io::Error::from)?;
    Ok(captions)
}

fn ramp(share: f32) -> Colour {
    let position = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f32;
    let stop = (position as usize).min(RAMP.len() - 2);
    let (from, to, along) = (RAMP[stop], RAMP[stop + 1], position - stop as f32);
    std::array::from_fn(|channel| {
        (f32::from(from[channel]) * (1.0 - along) + f32::from(to[channel]) * along) as u8
    })
}

impl Canvas {
    fn fill(&mut self, [left, top]: [usize; 2], [width, height]: [usize; 2], colour: Colour) {
        for row in self.pixels.chunks_mut(self.width).skip(top).take(height) {
            row.iter_mut().skip(left).take(width).for_each(|pixel| *pixel = colour);
        }
    }

    fn deck(&mut self, deck: &Raster, [low, high]: [f32; 2], top: usize, scale: usize) {
        let corner = |index: usize, inset: usize| {
            [MARGIN + index % deck.width * scale + inset, top + index / deck.width * scale + inset]
        };
        for (index, (&ground, &value)) in deck.ground.iter().zip(&deck.values).enumerate() {
            let colour = match ground {
                Ground::Void => continue,
                Ground::Solid => [84, 92, 108],
                Ground::Shut => [214, 108, 56],
                _ if value.is_nan() => [34, 40, 54],
                _ => ramp((value - low) / (high - low)),
            };
            self.fill(corner(index, 0), [scale; 2], colour);
        }
        // On a map too small for dots, they would hide the layer.
        let inset = scale / 3;
        for index in deck.marks.iter().filter(|_| inset > 0).filter_map(|mark| deck.index(mark.at))
        {
            self.fill(corner(index, inset), [scale - 2 * inset; 2], INK);
        }
    }

    fn legend(&mut self, [low, high]: [f32; 2], top: usize) {
        const BAR: usize = 120;
        let left = self.number(low, MARGIN, top) + 6;
        for column in 0..BAR {
            self.fill([left + column, top], [1, LEGEND_HEIGHT], ramp(column as f32 / BAR as f32));
        }
        self.number(high, left + BAR + 9, top);
    }

    /// Writes `value`, rounded, and returns where it ends.
    fn number(&mut self, value: f32, mut left: usize, top: usize) -> usize {
        /// Each digit as five rows of three bits, and then a minus sign.
        const GLYPHS: [u16; 11] = [
            0o75557, 0o26227, 0o71747, 0o71317, 0o55711, 0o74717, 0o74757, 0o71222, 0o75757,
            0o75717, 0o00700,
        ];
        const DOT: usize = LEGEND_HEIGHT / 5;
        for character in format!("{value:.0}").chars() {
            let glyph = GLYPHS[character.to_digit(10).unwrap_or(10) as usize];
            for bit in (0..15).filter(|bit| glyph >> (14 - bit) & 1 == 1) {
                self.fill([left + bit % 3 * DOT, top + bit / 3 * DOT], [DOT; 2], INK);
            }
            left += 4 * DOT;
        }
        left
    }
}
