//! A process's plots, as SVG.

use anyhow::Result;
use plotters::prelude::*;

use super::series::{Peaks, Series};

const MIB: f64 = (1 << 20) as f64;

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const SKY: RGBColor = RGBColor(86, 180, 233);
const NAVY: RGBColor = RGBColor(0, 114, 178);
const RUST: RGBColor = RGBColor(213, 94, 0);
const GREY: RGBColor = RGBColor(110, 110, 110);

pub struct Trace {
    pub label: &'static str,
    pub colour: RGBColor,
    joined: bool,
    value: fn(&Peaks) -> Option<u64>,
}

pub struct Plot {
    pub title: &'static str,
    unit: f64,
    pub traces: &'static [Trace],
}

pub const PLOTS: [Plot; 3] = [
    Plot {
        title: "Heap, MiB",
        unit: MIB,
        traces: &[
            Trace { label: "capacity", colour: GREY, joined: true, value: |peaks| Some(peaks.capacity) },
            Trace { label: "used before", colour: SKY, joined: true, value: |peaks| Some(peaks.used_before) },
            Trace { label: "used after", colour: NAVY, joined: true, value: |peaks| Some(peaks.used_after) },
            Trace { label: "live at a major", colour: RUST, joined: false, value: |peaks| peaks.major_live },
        ],
    },
    Plot {
        title: "Resident memory, MiB",
        unit: MIB,
        traces: &[Trace { label: "RSS", colour: NAVY, joined: true, value: |peaks| Some(peaks.rss) }],
    },
    Plot {
        title: "Longest pause of each collection, ms",
        unit: 1e6,
        traces: &[
            Trace { label: "minor", colour: SKY, joined: false, value: |peaks| peaks.minor_pause_ns },
            Trace { label: "major", colour: RUST, joined: false, value: |peaks| peaks.major_pause_ns },
        ],
    },
];

impl Plot {
    pub fn svg(&self, series: &Series) -> Result<String> {
        let (start, end) = series.peaks().fold((u64::MAX, 0), |(a, b), p| (a.min(p.uptime_ns), b.max(p.uptime_ns)));
        let (time_unit, time_label) = match end.saturating_sub(start) {
            ..600_000_000_000 => (1e9, "uptime, seconds"),
            600_000_000_000..18_000_000_000_000 => (60e9, "uptime, minutes"),
            _ => (3600e9, "uptime, hours"),
        };
        let points = |trace: &Trace| -> Vec<(f64, f64)> {
            let point = |p: &Peaks| Some((p.uptime_ns as f64 / time_unit, (trace.value)(p)? as f64 / self.unit));
            series.peaks().filter_map(point).collect()
        };
        let top = self.traces.iter().flat_map(points).fold(1e-3, |top, (_, y)| y.max(top));
        let (start, end) = (start as f64 / time_unit, end as f64 / time_unit);
        // An axis needs a width that its ticks can resolve, even for one point.
        let margin = ((end - start) / 100.0).max(end * 1e-6).max(1e-3);

        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, (920, 230)).into_drawing_area();
            let mut chart = ChartBuilder::on(&area)
                .margin(8)
                .margin_right(24)
                .x_label_area_size(38)
                .y_label_area_size(56)
                .build_cartesian_2d((start - margin).max(0.0)..end + margin, 0.0..top * 1.08)?;
            chart
                .configure_mesh()
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .y_labels(6)
                .label_style(("sans-serif", 15))
                .x_desc(time_label)
                .draw()?;
            for trace in self.traces {
                let points = points(trace);
                if trace.joined && points.len() > 1 {
                    chart.draw_series(LineSeries::new(points, trace.colour.stroke_width(2)))?;
                } else {
                    chart.draw_series(points.into_iter().map(|at| Circle::new(at, 2, trace.colour.filled())))?;
                }
            }
            area.present()?;
        }
        Ok(svg)
    }
}
