# frozen_string_literal: true

require_relative "support/tally_test"

# The host's RUBY_GC_* variables are honoured, and no value of one makes tally behave badly.
class TuningTest < TallyTest
  NEW_NAMES = RUBY_VERSION >= "4.1"
  SIZES = %w[HEAP_FREE_SLOTS MALLOC_LIMIT MALLOC_LIMIT_MAX OLDMALLOC_LIMIT OLDMALLOC_LIMIT_MAX] +
          (NEW_NAMES ? %w[HEAP_INIT_BYTES HEAP_GROWTH_MAX_BYTES] : %w[HEAP_0_INIT_SLOTS HEAP_GROWTH_MAX_SLOTS])
  FACTORS = %w[HEAP_GROWTH_FACTOR HEAP_OLDOBJECT_LIMIT_FACTOR MALLOC_LIMIT_GROWTH_FACTOR OLDMALLOC_LIMIT_GROWTH_FACTOR
               HEAP_FREE_SLOTS_MIN_RATIO HEAP_FREE_SLOTS_GOAL_RATIO HEAP_FREE_SLOTS_MAX_RATIO
               HEAP_REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO].freeze

  def self.all(sizes, factors)
    { **SIZES.to_h { ["RUBY_GC_#{_1}", sizes] }, **FACTORS.to_h { ["RUBY_GC_#{_1}", factors] } }
  end

  { zero: all("0", "0"), tiny: all("1", "1e-9"), barely: all("1", "1.0000001"), negative: all("-1", "-1"),
    huge: all(((1 << 63) - 1).to_s, "1e300"), overflowing: all("9" * 30, "inf"), empty: all("", ""),
    nonsense: all("many", "nan") }.each do |name, env|
    scenario "#{name} values neither thrash nor break", env: do
      heap = Array.new(1000) { |i| Array.new(100) { |j| [(i + j).to_s] } }
      churn(1_000_000)
      2000.times { String.new(capacity: 50_000) }
      assert_operator GC.count, :<, 1000
      assert_operator GC.stat(:major_gc_count), :<, 50
      assert_operator rss, :<, 400 * MB
      assert ballast_intact?(heap)
      assert_stat
    end
  end

  initial = NEW_NAMES ? { RUBY_GC_HEAP_INIT_BYTES: "80000000" } : { RUBY_GC_HEAP_0_INIT_SLOTS: "2000000" }
  portable "an initial size spares a growing program its collections", env: initial do
    skip "qemu's own memory grows, which brings collections" if emulated?
    assert_operator rise(-> { GC.count }) { @heap = Array.new(1_000_000) { Object.new } }, :<=, 2
  end

  portable "a malloc limit is honoured", env: { RUBY_GC_MALLOC_LIMIT: "200M", RUBY_GC_MALLOC_LIMIT_MAX: "300M" } do
    GC.start
    assert_operator GC.stat(:malloc_increase_bytes_limit), :>=, 200 * MB
    assert_equal 0, rise(-> { GC.count }) { 100.times { String.new(capacity: MB) } }
  end

  portable "a cap on the malloc limit is honoured",
           env: { RUBY_GC_MALLOC_LIMIT: "2M", RUBY_GC_MALLOC_LIMIT_MAX: "4M" } do
    assert_operator rise(-> { GC.count }) { 400.times { String.new(capacity: MB / 4) } }, :>=, 10
    assert_operator GC.stat(:malloc_increase_bytes_limit), :<=, 4 * MB
  end

  portable "an oldmalloc limit is honoured",
           env: { RUBY_GC_OLDMALLOC_LIMIT: "300M", RUBY_GC_OLDMALLOC_LIMIT_MAX: "400M" } do
    settle
    assert_operator GC.stat(:oldmalloc_increase_bytes_limit), :>=, 300 * MB
    assert_equal 0, rise(-> { GC.stat(:major_gc_count) }) { @heap = Array.new(200) { String.new(capacity: MB) } }
  end

  portable "the old-object factor is honoured", env: { RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR: "8" } do
    @heap = ballast
    assert_in_epsilon GC.stat(:old_objects) * 8, GC.stat(:old_objects_limit), 0.2
  end
end
