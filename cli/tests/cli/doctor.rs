use crate::sandbox::{Outcome, Sandbox, VERSION};

const INSTALLED: &str = "gc/librubygc.tally.so";
const HEALTHY: &str = r"printf '%s\000' tally 2000000 90% 0 9000 all false TALLY_LOG";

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
    sandbox.write("Rebuild", "PROBLEM\0It is not modular.\0\0build it");
    doctor(&sandbox, "tally").expect(1, &["PROBLEM It is not modular.\n build it", "does not run tally", "1 problem."]);
}

#[test]
fn a_modular_ruby_is_warned_of_its_known_crash() {
    let sandbox = installed(HEALTHY);
    sandbox.write("Rebuild", "note\0It has a known crash.");
    doctor(&sandbox, "tally").expect(0, &["note It has a known crash.", "Ruby runs tally"]);
}

#[test]
fn only_a_problem_in_the_gemfile_fails() {
    let sandbox = installed(HEALTHY);
    sandbox.write("Gemfile", "note\0It lacks the gem.");
    doctor(&sandbox, "tally").expect(0, &["note It lacks the gem."]);
    sandbox.write("Gemfile", "ok\0It has the gem.\0PROBLEM\0It is another version.");
    doctor(&sandbox, "tally").expect(1, &["PROBLEM It is another version.", "Ruby runs tally", "1 problem."]);
}

#[test]
fn it_says_why_huge_pages_are_not_in_effect() {
    let sandbox = installed(HEALTHY);
    let run =
        || Outcome::of(sandbox.command(&["doctor"]).env("RUBY_GC_LIBRARY", "tally").env("TALLY_CGROUP_ROOT", "."));
    let set = |file, mode| sandbox.write(&format!("sys/kernel/mm/transparent_hugepage/{file}"), mode);
    run().expect(0, &["Huge pages may not be in effect: there is no /sys"]);
    set("enabled", "always madvise [never]\n");
    set("hugepages-2048kB/enabled", "always [inherit] madvise never\n");
    run().expect(0, &["Huge pages are not in effect", "says `never`"]);

    set("hugepages-2048kB/enabled", "always inherit [madvise] never\n");
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let kernel: Vec<u32> = release.split(['.', '-']).take(2).map(|part| part.parse().unwrap()).collect();
    run().expect(0, &[if kernel >= vec![6, 18] { "Huge pages are in effect" } else { "need Linux 6.18" }]);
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
    doctor(&sandbox, "tally").expect(1, &["stale", "is tally 0.0.1", "Run `tally install`", "does not run tally"]);
    sandbox.library(INSTALLED, VERSION, "3.4.1");
    doctor(&sandbox, "tally").expect(0, &["suits this Ruby", "Ruby runs tally"]);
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

/// Answers with this limit, way of scanning and log.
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

#[test]
fn it_says_when_a_limit_may_be_hidden() {
    let on = |sandbox: &Sandbox, variables: &[(&str, &str)]| {
        let mut command = sandbox.command(&["doctor"]);
        command.env_clear().env("RUBY", sandbox.path("ruby")).env("TALLY_CGROUP_ROOT", sandbox.path("root"));
        Outcome::of(command.env("RUBY_GC_LIBRARY", "tally").envs(variables.iter().copied()))
    };
    let sandbox = installed(HEALTHY);
    assert!(!on(&sandbox, &[]).expect(0, &[]).out.contains("cannot see"));
    on(&sandbox, &[("ECS_CONTAINER_METADATA_URI_V4", "set")]).expect(0, &["tally cannot see: ECS may hide a task's"]);
    on(&sandbox, &[("K_SERVICE", "shop")]).expect(0, &["tally cannot see: every Cloud Run instance has one"]);
    let dyno = installed(&HEALTHY.replace("90% 0", "90% 483183820"));
    dyno.write("root/sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912");
    on(&dyno, &[("DYNO", "web.1")]).expect(0, &["each process counts only its own memory"]);
}
