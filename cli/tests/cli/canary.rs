use crate::sandbox::{Outcome, Sandbox};

/// Processes with 600 samples each, which take up to `spread` percent longer than `ms` from one process to the next.
fn samples(collector: &str, kind: &str, processes: u64, ms: u64, spread: u64) -> String {
    let line = |(host, n): (u64, u64)| {
        let wall_ns = ms * 10_000 * (100 + spread * host / processes) + n;
        format!(
            "I, app: {{\"collector\":\"{collector}\",\"pid\":1,\"wall_ns\":{wall_ns},\"gc_time_ns\":{},\
             \"rss_bytes\":104857600,\"kind\":\"{kind}\",\"host\":\"web-{host}\"}}\r\n",
            wall_ns / 10
        )
    };
    (0..processes).flat_map(|host| (0..600).map(move |n| (host, n))).map(line).collect()
}

fn judge(logs: &[String]) -> Outcome {
    Sandbox::with_log(logs.concat()).tally(&["compare", "--samples", "log"])
}

#[test]
fn the_verdict_follows_the_interval() {
    let peers = || samples("default", "request", 6, 100, 3);
    judge(&[peers(), samples("tally", "request", 4, 80, 3)]).expect(0, &["Ship:", "0.80x", "lower"]);
    judge(&[peers(), samples("tally", "request", 4, 130, 3)]).expect(1, &["Do not ship", "p99 latency of requests is"]);
    judge(&[peers(), samples("tally", "request", 3, 80, 90)]).expect(1, &["Undecided", "may be up to"]);
    judge(&[peers(), samples("tally", "request", 1, 80, 3)]).expect(1, &["Undecided", "needs two processes"]);
    judge(&[peers()]).expect(2, &["no sample is from tally"]);
}

#[test]
fn requests_and_jobs_are_judged_apart() {
    let sides = [("default", "request", 100), ("tally", "request", 80), ("default", "job", 100), ("tally", "job", 130)];
    let outcome = judge(&sides.map(|(collector, kind, ms)| samples(collector, kind, 3, ms, 3)));
    assert!(!outcome.expect(1, &["p50 latency of jobs is"]).out.contains("latency of requests"));
}
