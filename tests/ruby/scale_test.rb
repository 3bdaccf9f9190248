# frozen_string_literal: true

require_relative "support/tally_test"

# Shapes that break collectors which recurse, or which do quadratic work. The timeout catches the latter.
class ScaleTest < TallyTest
  portable "a ten-million-deep list" do
    list = nil
    10_000_000.times { list = [list] }
    GC.start
    depth = 0
    while list
      list = list[0]
      depth += 1
    end
    assert_equal 10_000_000, depth
  end

  portable "a deep list of objects that the host scans, compacted" do
    list = nil
    300_000.times { list = Fixture::Movable.new.tap { |cell| cell[0] = { next: list } } }
    GC.compact
    assert_equal 300_000, Enumerator.produce(list) { |cell| cell[0][:next] }.take_while(&:itself).size
  end

  portable "20000 fibers" do
    fibers = Array.new(20_000) { |i| Fiber.new { ["fiber #{i}"].tap { Fiber.yield } }.tap(&:resume) }
    minor || churn(400_000) || GC.start
    assert(fibers.each_with_index.all? { |fiber, i| fiber.resume == ["fiber #{i}"] })
  end

  portable "a million finalizers" do
    count = 0
    finalizer = ->(_) { count += 1 }
    objects = nil
    aside { objects = Array.new(1_000_000) { Object.new.tap { ObjectSpace.define_finalizer(_1, finalizer) } } }
    GC.start
    assert_equal 0, count
    aside { objects.clear }
    2.times { GC.start }
    assert_includes 999_900..1_000_000, count
  end

  portable "a million weak references" do
    maps = Array.new(10) { ObjectSpace::WeakMap.new }
    kept = []
    aside { 1_000_000.times { |i| (maps[i % 10][i] = [i]).then { |target| kept << target if (i % 7).zero? } } }
    2.times { GC.start }
    assert(kept.all? { |target| maps[target[0] % 10][target[0]].equal?(target) })
    assert_in_delta(kept.size, maps.sum { |map| map.keys.size }, 100)
  end
end
