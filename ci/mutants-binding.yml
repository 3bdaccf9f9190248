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
  from: "collector.tracer().anchor(lock, list);"
  to: ""
  tests: "objects_test.rb finalizers_run_once"
do not count an allocation from a run:
  file: ruby-shim/allocation.c
  from: "__atomic_store_n(&run->taken, run->taken + 1, __ATOMIC_RELAXED);"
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
seal a fiber that has lent its stack to a block:
  file: src/ruby/fiber.rs
  from: "!self.lends_its_stack(heap)"
  to: "(!self.lends_its_stack(heap) || true)"
  tests: "fiber_test.rb add_to_a_sum"
seal a fiber that is resuming another:
  file: src/ruby/fiber.rs
  from: "&& self.word(RESUMING) == 0"
  to: "&& self.word(RESUMING) != 1"
  tests: "fiber_test.rb locals_of_C_code"
never see that a fiber has run:
  file: src/ruby/fiber.rs
  from: "self.word(PASSED) == UNDEF &&"
  to: "self.word(PASSED) != 1 &&"
  tests: "fiber_test.rb however_it_is_resumed"
skip fibers in safe mode:
  file: src/ruby/host.rs
  from: "|_| self.layouts.in_force() == Trust::Verified"
  to: "|_| self.layouts.in_force() != Trust::Proved"
  tests: "fiber_test.rb safe_mode"
take every checkpoint for one under the VM's lock:
  file: ruby-shim/gate.c
  from: "rb_gc_multi_ractor_p() && level > 1;"
  to: "!rb_gc_multi_ractor_p() || level > 1;"
  tests: "minor_test.rb allocation_alone"
