# Tests of Ruby 3.4 that assert the default collector's private tuning, as "TestClass#test_name: reason".
# They still run, and a crash or a hang in one still counts.
TestGc#test_gc_parameter: expects the default's echo of each tuning variable under -w, and its formulas for the limits
TestGc#test_old_to_young_reference: expects an object to stay young for three collections; tally promotes at the second
TestGc#test_stat_constraints: expects no empty page to be held, as the default frees them at once
TestGc#test_thrashing_for_young_objects: expects no empty page, and no page ever freed; tally's nursery leaves some
TestProcess#test_warmup_frees_pages: expects the slots of freed pages to be added to heap_allocatable_slots

# These wait without a bound for the default's tuning, so they cannot be run.
not run:
  TestGc#test_gc_parameter_init_slots: >-
    allocates garbage until each size class has the default's 10,000 initial slots, which a smaller nursery never needs
