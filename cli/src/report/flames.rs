//! The flame graph of a heap profile.

use anyhow::{Context, Result};
use inferno::flamegraph::{self, Direction, Options, Palette, color::BasicPalette};

use crate::profile::{Profile, Sample};
use crate::text::{bytes, printable};

/// A Rails request is a hundred frames deep, and the innermost say most.
const FRAMES: usize = 24;

/// Semicolons part the frames, and a number after a space would pass for a count.
fn label(text: &str) -> String {
    printable(text).replace(';', ",").replace(' ', "\u{a0}")
}

fn folded(sample: &Sample) -> String {
    let frames = sample.stack.iter().take(FRAMES).map(|frame| format!(";{}", label(&frame.to_string())));
    format!("({}){} {}", label(&sample.class), frames.collect::<String>(), sample.live.bytes)
}

/// HTML, with no script.
pub fn figure(profile: &Profile) -> Result<String> {
    let live = profile.samples.iter().filter(|sample| sample.live.bytes > 0);
    let lines: Vec<_> = live.clone().map(folded).collect();
    if lines.is_empty() {
        return Ok("<p>No sample in the profile is alive.</p>".into());
    }
    let mut options = Options::default();
    (options.direction, options.colors) = (Direction::Inverted, Palette::Basic(BasicPalette::Aqua));
    (options.image_width, options.hash) = (Some(920), true);
    options.count_name = "bytes".into();
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    let svg = String::from_utf8(svg)?;
    // The page has no script, and the graph's own styles would apply to the other plots too.
    let (start, styles, frames) = (svg.find("<svg"), svg.find("<style"), svg.find("<svg id=\"frames\""));
    let ((start, styles), frames) = start.zip(styles).zip(frames).context("the flame graph has an unknown form")?;
    let total = bytes(live.map(|sample| sample.live.bytes).sum());
    Ok(format!(
        "<figure class=flames><figcaption>{total} by class. Below each class are the lines that allocated it, and below those their \
         callers.</figcaption>\n{}{}</figure>",
        &svg[start..styles],
        &svg[frames..]
    ))
}
