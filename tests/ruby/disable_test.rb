# frozen_string_literal: true

require_relative "support/tally_test"

# Work that comes due under GC.disable runs at the first allocation after GC.enable.
class DisableTest < TallyTest
  GARBAGE = { slots: -> { Heap.churn(800_000) }, buffers: -> { 100.times { String.new(capacity: MB) } } }.freeze
  ALLOCATIONS = { "a small object" => -> { Object.new }, "a large object" => -> { "x" * 500 },
                  "an unprotected object" => -> { Fixture::Unprotected.new } }.freeze

  def briefly_disabled
    GC.disable
    yield
  ensure
    GC.enable
  end

  # The pauses inside GC.enable, and the collections in the allocation after it. Nothing else here allocates.
  def work_after(garbage, allocation)
    GC.disable
    garbage.call
    allocation.call
    pauses = counter(:pause_count)
    collections = GC.count
    GC.enable
    inside = counter(:pause_count) - pauses
    allocation.call
    after = GC.count - collections
    [inside, after]
  end

  GARBAGE.to_a.product(ALLOCATIONS.to_a).each do |(kind, garbage), (name, allocation)|
    scenario "a collection that #{kind} made due waits for #{name}" do
      # The first round fills call caches, which are objects too.
      inside, after = Array.new(2) { work_after(garbage, allocation) }.last
      assert_equal 0, inside
      assert_predicate after, :positive?
    end
  end

  scenario "a brief disable in which nothing came due starts no collection" do
    settle
    assert_operator rise(-> { GC.count }) { 1000.times { briefly_disabled { Object.new } && Object.new } }, :<=, 1
  end

  { "slots" => -> { Array.new(2000) { "x" * 200 } }, "buffers" => -> { Array.new(20) { "x" * 30_000 } } }
    .each do |kind, make|
    { young: 1, old: 40 }.each do |age, kept|
      scenario "#{kind} that are made under brief disables and die #{age} do not pile up" do
        growth = peak_growth_mb { cycle_through(kept, 800) { Object.new && briefly_disabled(&make) } }
        assert_operator growth, :<, 150
      end
    end
  end
end
