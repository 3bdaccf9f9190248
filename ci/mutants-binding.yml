# Deliberate breaks of the Ruby binding and the shim, in the form of ci/mutants.yml. `tests` are a file of tests/ruby and
# a pattern for the names in it; one of the tests that they choose must fail.

skip the values of a large hash:
  file: src/ruby/layout.rs
  from: "visit(entry.value, visitor);"
  to: ""
  tests: "loading_test.rb the_layouts_are_proved"
never see that a hash is being iterated:
  file: src/ruby/layout.rs
  from: "obj.header() & HASH_ITERATION_LEVEL != 0"
  to: "obj.header() & HASH_ITERATION_LEVEL == 1"
  tests: "minor_test.rb puts_back_with_no_barrier"
do not keep a list of finalizers alive:
  file: src/ruby/finalizers.rs
  from: "collector.tracer.anchor(&collector.heap, list);"
  to: ""
  tests: "objects_test.rb finalizers_run_once"
do not count an allocation from a run:
  file: ruby-shim/allocation.c
  from: "__atomic_store_n(&run->left, run->left - 1, __ATOMIC_RELAXED);"
  to: ""
  tests: "stat_test.rb allocated_objects_are_exact"
give a copy no finalizers:
  file: ruby-shim/finalizers.c
  from: "    shim_copy_finalizer(objspace, copy, original);"
  to: ""
  tests: "objects_test.rb finalizers_are_copied"
count all but the first slot of each page:
  file: ruby-shim/walks.c
  from: "for (VALUE slot = page.start;"
  to: "for (VALUE slot = page.start + page.slot_size;"
  tests: "objects_test.rb count_objects_agrees"
