//! A process's plots, as SVG.

use anyhow::Result;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::series::{Peaks, Series};

const MIB: f64 = (1 << 20) as f64;

/// The least value that is drawn, in a plot's own unit. A logarithmic axis has no zero.
const FLOOR: f64 = 1e-3;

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
    /// One `GC.compact` can take a thousand times as long as a minor, and would flatten a linear plot.
    logarithmic: bool,
    pub traces: &'static [Trace],
}

pub const PLOTS: [Plot; 3] = [
    Plot {
        title: "Heap, MiB",
        unit: MIB,
        logarithmic: false,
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
        logarithmic: false,
        traces: &[Trace { label: "RSS", colour: NAVY, joined: true, value: |peaks| Some(peaks.rss) }],
    },
    Plot {
        title: "Longest pause of each collection, ms (log scale)",
        unit: 1e6,
        logarithmic: true,
        traces: &[
            Trace { label: "minor", colour: SKY, joined: false, value: |peaks| peaks.minor_pause_ns },
            Trace { label: "major", colour: RUST, joined: false, value: |peaks| peaks.major_pause_ns },
        ],
    },
];

impl Plot {
    pub fn svg(&self, series: &Series) -> Result<String> {
        let values = self.traces.iter().flat_map(|trace| series.peaks().filter_map(|peaks| self.value(trace, peaks)));
        let (bottom, top) = values.fold((f64::MAX, FLOOR), |(bottom, top), y| (y.min(bottom), y.max(top)));
        if self.logarithmic {
            let decade = |y: f64| 10f64.powf(y.log10().floor());
            // A little beyond both decades, or rounding would drop their ticks.
            self.draw(series, (decade(bottom.min(top)) * 0.95..decade(top) * 10.5).log_scale())
        } else {
            self.draw(series, 0.0..top * 1.08)
        }
    }

    fn value(&self, trace: &Trace, peaks: &Peaks) -> Option<f64> {
        Some(((trace.value)(peaks)? as f64 / self.unit).max(FLOOR))
    }

    fn draw<Y>(&self, series: &Series, y_axis: Y) -> Result<String>
    where
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let (start, end) = series.peaks().fold((u64::MAX, 0), |(a, b), p| (a.min(p.uptime_ns), b.max(p.uptime_ns)));
        let (time_unit, time_label) = match end.saturating_sub(start) {
            ..600_000_000_000 => (1e9, "uptime, seconds"),
            600_000_000_000..18_000_000_000_000 => (60e9, "uptime, minutes"),
            _ => (3600e9, "uptime, hours"),
        };
        let points = |trace: &Trace| -> Vec<(f64, f64)> {
            let point = |p: &Peaks| Some((p.uptime_ns as f64 / time_unit, self.value(trace, p)?));
            series.peaks().filter_map(point).collect()
        };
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
                .build_cartesian_2d((start - margin).max(0.0)..end + margin, y_axis)?;
            chart
                .configure_mesh()
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .y_labels(6)
                .y_label_formatter(&|y| ((y * 1e6).round() / 1e6).to_string())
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
