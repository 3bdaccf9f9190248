use serde_json::{Value, json};

use crate::ledgers::{MIB, SECOND, log, measure, record};
use crate::sandbox::{Outcome, Sandbox};

/// Ten minutes of a process that is healthy until `change` has been at each record, with its number.
fn report(options: &[&str], change: impl Fn(&mut Value, u64)) -> Outcome {
    let records = (0..600).map(|n| {
        let mut record = record(7, n);
        set(&mut record, [50, 20, 100]);
        (record["pause_max_ns"], record["promoted"]) = (json!(1_000_000), json!(0));
        change(&mut record, n);
        record
    });
    Sandbox::with_log(log(&records.collect::<Vec<_>>())).tally(&[&["report", "log"], options].concat())
}

/// In megabytes.
fn set(record: &mut Value, [slots, buffers, rss]: [u64; 3]) {
    (record["mark_end"]["live"], record["sweep_end"]["capacity"]) = (json!(slots * MIB), json!((slots + 5) * MIB));
    (record["malloc_allocated"], record["malloc_freed"]) = (json!(buffers * MIB), json!(0));
    record["rss"] = json!(rss * MIB);
}

fn kinds(change: impl Fn(&mut Value, u64)) -> Vec<Value> {
    let findings = report(&["--json"], change).json()["findings"].take();
    findings.as_array().unwrap().iter().map(|finding| finding["kind"].clone()).collect()
}

#[test]
fn a_leak_of_buffers_comes_first_with_evidence_that_bears_it_out() {
    let outcome = report(&[], |record, n| {
        set(record, [9, n / 10, 20 + n / 10]);
        measure(record, n / 10, 0);
    });
    let evidence =
        "Evidence: After warm-up, malloc in use went from 12.0 MiB to 58.0 MiB (+360.0 MiB/h).\n What to do:";
    assert!(outcome.expect(0, &[evidence]).out.starts_with("Process 7 leaks"));
}

#[test]
fn a_drifting_account_beside_a_jit_that_warms_up_is_no_leak() {
    let warm = |record: &mut Value, n| set(record, [50, n, 100 + n / 10]);
    report(&[], warm).expect(0, &["Cannot rule out a leak in process 7: RSS grew, but the log has no measurements"]);
    let measured = |record: &mut Value, n| {
        warm(record, n);
        measure(record, 30 + n * 3 / 40, n / 40);
    };
    report(&[], measured).expect(0, &["No leak in process 7"]);
}

#[test]
fn a_slow_boot_is_no_leak() {
    let with_boot_of = |seconds: u64| {
        report(&[], move |record, n| {
            set(record, [50, n, 100 + n.min(seconds) / 10]);
            measure(record, n.min(seconds) / 10, 0);
            record["memory"]["loaded_files"] = json!(n.min(seconds) * 5);
        })
    };
    with_boot_of(520).expect(0, &["No leak in process 7"]);
    with_boot_of(600).expect(0, &["the log is too short to tell"]);
}

#[test]
fn majors_that_span_too_little_do_not_clear_a_slow_leak() {
    let slow = |record: &mut Value, n| {
        set(record, [50 + n / 40, 20, 100 + n / 40]);
        record["kind"] = json!(if [200, 400].contains(&n) { "major" } else { "minor" });
    };
    report(&[], slow).expect(0, &["Cannot rule out a leak in process 7: the heap grew, but too few majors"]);
}

#[test]
fn holes_in_malloc_are_no_leak() {
    let fragment = |record: &mut Value, n| {
        set(record, [50, 20, 100 + n]);
        measure(record, 30, 0);
    };
    report(&[], fragment).expect(0, &["No leak in process 7"]);
}

#[test]
fn a_short_log_gets_no_verdict() {
    let outcome = report(&["--until", "25s"], |record, n| set(record, [50 + 5 * n, 20, 100 + 5 * n]));
    assert!(
        outcome.expect(0, &[]).out.starts_with("Cannot rule out a leak in process 7: the log is too short to tell")
    );
}

#[test]
fn a_process_that_lasts_a_moment_gets_no_rate_per_hour() {
    let outcome = report(&[], |record, n| {
        (record["uptime_ns"], record["end_uptime_ns"]) = (json!(n * 1000), json!(n * 1000 + 500));
    });
    assert!(!outcome.expect(0, &["100.0 MiB -"]).out.contains("MiB/h"), "{}", outcome.out);
}

#[test]
fn boot_and_drift_are_no_leak() {
    report(&[], |record, n| set(record, [n.min(200), 20, 50 + n.min(200)])).expect(0, &["No leak in process 7"]);
    report(&[], |record, n| set(record, [50, n, 100])).expect(0, &["No leak in process 7"]);
}

#[test]
fn a_leak_that_stops_with_the_work_is_not_taken_for_warm_up() {
    let busy_then_idle = |record: &mut Value, n: u64| {
        set(record, [50 + n.min(400), 20, 100 + n.min(400)]);
        record["sweep_end"]["allocated"] = json!(n.min(400) * 10 * MIB);
    };
    assert_eq!(kinds(busy_then_idle), ["stepped_growth"]);
}

#[test]
fn a_job_in_a_process_that_leaks_is_not_told_to_work_in_batches() {
    for (leak, advice) in [(1, "look for the leak here first"), (0, "work in batches")] {
        let change = |record: &mut Value, n| {
            set(record, [50 + leak * n, 20, 100 + leak * n]);
            record["units"] = json!([{
                "name": "Sync", "count": 1, "allocated": 4096, "peak": MIB, "peak_alone": MIB, "peak_in_flight": MIB,
            }]);
        };
        report(&[], change).expect(0, &["Sync raises the peak", advice, "4.0 KiB"]);
    }
}

#[test]
fn what_partial_majors_keep_is_no_leak() {
    let keep = |record: &mut Value, n| {
        set(record, [50 + n / 10, 20, 100 + n / 10]);
        record["partial"] = json!(record["kind"] == "major");
    };
    report(&[], keep).expect(0, &["Cannot rule out a leak in process 7"]);
    report(&["--cycle", "4", "--json"], keep).expect(0, &["\"partial\":true"]);
    let mostly_keep = |record: &mut Value, n| {
        keep(record, n);
        if n % 200 == 199 {
            (record["partial"], record["mark_end"]["live"]) = (json!(false), json!(50 * MIB));
        }
    };
    assert!(!kinds(mostly_keep).contains(&json!("leak")));
}

#[test]
fn each_trouble_gives_its_finding_and_no_other() {
    assert!(kinds(|_, _| {}).is_empty());
    assert_eq!(kinds(|record, n| set(record, [50 + n, 20, 100 + n])), ["leak"]);
    assert_eq!(kinds(|record, n| set(record, [9, n, 20 + n])), ["leak"]);
    assert_eq!(kinds(|record, n| measure(record, n / 10, 0)), ["growth_outside"]);
    assert_eq!(kinds(|record, n| set(record, [50, 20, 100 + n])), ["growth_outside"]);
    assert_eq!(kinds(|record, n| record["limited_time_ns"] = json!(n * SECOND / 2)), ["memory_limit"]);
    assert_eq!(kinds(|record, _| record["forced"] = json!(true)), ["forced_collections"]);
    assert_eq!(kinds(|record, _| record["threads"] = json!(500)), ["too_many_stacks"]);
    assert_eq!(kinds(|record, _| record["wall_ns"]["mark"] = json!(90_000_000)), ["descheduled"]);
    let promote = |record: &mut Value, n| {
        record["promoted"] = json!(n * 5 * MIB);
        (record["kind"], record["major_by"]) = (json!("major"), json!("oldgen"));
    };
    assert_eq!(kinds(promote), ["early_promotion"]);
}

#[test]
fn a_window_is_in_uptime_or_in_the_time_of_day() {
    let minors =
        |options: &[&str]| report(&[options, &["--json"]].concat(), |_, _| {}).json()["total"]["minors"].take();
    assert_eq!(minors(&["--since", "1m", "--until", "159s"]), 80);
    assert_eq!(minors(&["--since", "2027-01-15T08:09:11Z"]), 40);
    report(&["--since", "2h"], |_, _| {}).expect(2, &["leave no record"]);
    report(&["--since", "10"], |_, _| {}).expect(2, &["an uptime with its unit"]);
}
