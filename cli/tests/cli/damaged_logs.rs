//! Whatever has happened to a log, reading it ends in an answer or a message, and never in a panic.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::ledgers::{log, records};
use crate::sandbox::Sandbox;

const COMMANDS: [&[&str]; 5] = [
    &["check", "log"],
    &["report", "log"],
    &["report", "--json", "log"],
    &["report", "--cycle", "2", "log"],
    &["report", "--html", "page.html", "log"],
];

fn assert_survives(contents: &[u8]) {
    let sandbox = Sandbox::with_log(contents);
    for command in COMMANDS {
        let outcome = sandbox.tally(command);
        assert!((0..=2).contains(&outcome.code), "{command:?}: {outcome:?}");
        assert!(outcome.code != 2 || !outcome.err.is_empty(), "{command:?} failed in silence");
        assert!(!outcome.out.contains("NaN"), "{command:?}: {outcome:?}");
    }
}

/// Every figure of a record but the format's version.
fn figures(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(map) => {
            map.iter_mut().filter(|(key, _)| *key != "tally_ledger").flat_map(|(_, value)| figures(value)).collect()
        }
        leaf => vec![leaf],
    }
}

fn odd_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        12 => select(vec![0, 1, u64::MAX / 2, u64::MAX - 1, u64::MAX]).prop_map(Value::from),
        4 => any::<u64>().prop_map(Value::from),
        1 => select(vec![json!(null), json!(-1), json!(0.5), json!(true), json!("\u{1b}[2J<b>"), json!([])]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_figures(count in 1..5_u64, changes in prop::collection::vec((any::<Index>(), odd_value()), 1..24)) {
        let mut all = records(7, 0..count);
        for (place, value) in changes {
            let mut figures: Vec<_> = all.iter_mut().flat_map(figures).collect();
            **place.get_mut(&mut figures) = value;
        }
        assert_survives(log(&all).as_bytes());
    }

    #[test]
    fn any_bytes(splices in prop::collection::vec((any::<Index>(), 0..40_usize, any::<Vec<u8>>()), 1..6)) {
        let mut bytes = log(&records(7, 0..4)).into_bytes();
        for (place, length, noise) in splices {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), noise);
        }
        assert_survives(&bytes);
    }
}
