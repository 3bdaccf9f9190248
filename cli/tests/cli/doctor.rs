use crate::sandbox::{Outcome, Sandbox, VERSION};

const INSTALLED: &str = "gc/librubygc.tally.so";
const HEALTHY: &str = r"printf '%s\000%s\000%s\000%s' tally 2000000 90% 0";

/// A patch release that no library beside the built command can be for.
const RUBY: &str = "3.4.999";

fn installed(loaded: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ruby(RUBY, "gc", loaded);
    sandbox.library(INSTALLED, VERSION, RUBY);
    sandbox
}

fn doctor(sandbox: &Sandbox, variable: &str) -> Outcome {
    Outcome::of(sandbox.command(&["doctor"]).env("RUBY_GC_LIBRARY", variable))
}

#[test]
fn it_passes_only_when_the_variable_selects_tally() {
    let sandbox = installed(HEALTHY);
    doctor(&sandbox, "tally").expect(0, &["Ruby runs tally", "pause target is 2.00ms", "0 problems"]);
    sandbox.tally(&["doctor"]).expect(1, &["is not set", "Set RUBY_GC_LIBRARY=tally", "does not run tally"]);
    doctor(&sandbox, "").expect(1, &["set but empty", "unset it"]);
    doctor(&sandbox, "Tally ").expect(1, &[r#"is "Tally ", not "tally""#]);
}

#[test]
fn an_ordinary_ruby_fails_although_it_starts() {
    let sandbox = Sandbox::new();
    sandbox.ruby("4.0.5", "", "");
    doctor(&sandbox, "tally").expect(1, &["ignores RUBY_GC_LIBRARY", "--with-modular-gc=DIR --enable-shared"]);
}

#[test]
fn a_missing_or_foreign_library_is_named() {
    let sandbox = Sandbox::new();
    sandbox.ruby(RUBY, "gc", HEALTHY);
    doctor(&sandbox, "tally").expect(1, &["not installed", "Run `tally install`", "does not run tally"]);
    sandbox.write(INSTALLED, "");
    doctor(&sandbox, "tally").expect(1, &["is not a build of tally", "does not run tally"]);
}

#[test]
fn a_stale_library_is_named() {
    let sandbox = installed(HEALTHY);
    sandbox.library(INSTALLED, "0.0.1", RUBY);
    doctor(&sandbox, "tally").expect(1, &["stale", "is tally 0.0.1", "Run `tally install`", "Ruby runs tally"]);
    sandbox.library(INSTALLED, VERSION, "3.4.1");
    doctor(&sandbox, "tally").expect(0, &["for Ruby 3.4.1", "Ruby runs tally"]);
    sandbox.library(INSTALLED, VERSION, "4.0.5");
    doctor(&sandbox, "tally")
        .expect(1, &["for Ruby 4.0.5, but this is Ruby 3.4.999", "pristine", "does not run tally"]);
}

#[test]
fn a_library_that_does_not_load_is_reported_in_rubys_words() {
    doctor(&installed("echo GLIBC_9 not found >&2; exit 1"), "tally").expect(1, &["GLIBC_9 not found", "does not run"]);
    doctor(&installed("printf default"), "tally").expect(1, &["it runs the collector `default`", "does not run"]);
}

#[test]
fn it_says_which_limit_applies() {
    for (answer, limit) in [
        ("90% 0", "No memory limit applies: it would be 90% of the cgroup's"),
        ("off 0", "TALLY_MEMORY_LIMIT is off"),
        ("50% 1048576", "1.0 MiB for the whole cgroup, 50% of"),
        ("1048576 1048576", "1.0 MiB of RSS for each process"),
    ] {
        doctor(&installed(&HEALTHY.replace("90% 0", answer)), "tally").expect(0, &[limit]);
    }
}

#[test]
fn a_bad_setting_is_a_problem() {
    let sandbox = installed(&format!("echo 'tally: TALLY_SAFE=maybe is bad' >&2; {HEALTHY}"));
    doctor(&sandbox, "tally").expect(1, &["tally warns: TALLY_SAFE=maybe is bad", "1 problem."]);
}

/// Answers the later questions too: the limit, the way of scanning, and the log.
fn answering(limit: &str, scanning: &str, log: &str) -> Sandbox {
    let fields = format!("tally 2000000 {limit} 9000000 {scanning} false 'TALLY_LOG TALLY_MEMORY_LIMIT'");
    installed(&format!(r"printf '%s\000' {fields}; printf '{log}'"))
}

#[test]
fn settings_that_cannot_work_are_problems() {
    doctor(&answering("90% 0", "all", "gc.log"), "tally").expect(0, &["can be written to gc.log", "0 problems"]);
    doctor(&answering("512 512", "all", ""), "tally").expect(1, &["a limit of 512 B", "no unit is in bytes"]);
    doctor(&answering("90% 0", "none", ""), "tally").expect(1, &["fallen back to slow scanning"]);
    doctor(&answering("90% 0", "all", "absent/gc.log"), "tally").expect(1, &["cannot be written to absent/gc.log"]);
}

#[test]
fn a_misspelt_variable_is_named_with_the_one_that_was_meant() {
    let sandbox = answering("90% 0", "all", "");
    let with = |name| Outcome::of(sandbox.command(&["doctor"]).env("RUBY_GC_LIBRARY", "tally").env(name, "1"));
    for name in ["TALLY_MEMORY_LIMT", "tally_memory_limit", "TALY_MEMORY_LIMIT", "TALLY_MEM_LIMIT"] {
        with(name).expect(1, &["Did you mean TALLY_MEMORY_LIMIT?"]);
    }
    with("TALLY_API_KEY").expect(0, &["is not one of tally's settings"]);
}
