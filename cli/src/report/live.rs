//! The slots that majors found alive over the whole of a log, warm-up included. `trend` has the figures to judge by.

use serde::Serialize;

#[derive(Serialize)]
pub struct Live {
    pub first_bytes: u64,
    pub last_bytes: u64,
    pub peak_bytes: u64,
    /// The least-squares slope, once there are two majors.
    pub bytes_per_second: Option<i64>,
}

/// Fits a line one point at a time, by Welford's updates, which stay accurate over a long uptime.
#[derive(Default)]
pub struct Fit {
    /// The earliest and the latest point, each as (uptime, bytes).
    ends: Option<[(u64, u64); 2]>,
    peak: u64,
    count: f64,
    mean_seconds: f64,
    mean_bytes: f64,
    variance_sum: f64,
    covariance_sum: f64,
}

impl Fit {
    pub fn add(&mut self, uptime_ns: u64, live: u64) {
        let point = (uptime_ns, live);
        let [first, last] = self.ends.unwrap_or([point; 2]);
        self.ends = Some([first.min(point), last.max(point)]);
        self.peak = self.peak.max(live);

        let (seconds, bytes) = (uptime_ns as f64 / 1e9, live as f64);
        let offset = seconds - self.mean_seconds;
        self.count += 1.0;
        self.mean_seconds += offset / self.count;
        self.mean_bytes += (bytes - self.mean_bytes) / self.count;
        self.variance_sum += offset * (seconds - self.mean_seconds);
        self.covariance_sum += offset * (bytes - self.mean_bytes);
    }

    pub fn live(&self) -> Option<Live> {
        let [(_, first_bytes), (_, last_bytes)] = self.ends?;
        let slope = (self.variance_sum > 0.0).then(|| (self.covariance_sum / self.variance_sum).round() as i64);
        Some(Live { first_bytes, last_bytes, peak_bytes: self.peak, bytes_per_second: slope })
    }
}
