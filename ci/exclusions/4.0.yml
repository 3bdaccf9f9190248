# Tests of Ruby 4.0 that assert the default collector's private tuning, as "TestClass#test_name: reason".
# They still run, and a crash or a hang in one still counts.
