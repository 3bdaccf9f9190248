# frozen_string_literal: true

require_relative "support/tally_test"

# Compaction: real, and only when asked for.
class CompactionTest < TallyTest
  def addresses(objects) = objects.map { |object| Fixture.address(object) }
  def move_everything = GC.verify_compaction_references(expand_heap: true, toward: :empty)
  def text(index) = format("%-100d", index)

  # A tenth of 400,000 strings, chosen at random, as [number, string] in two lists.
  def fragment
    numbers = (0...400_000).to_a.sample(40_000, random: Random.new(1))
    kept = nil
    aside do
      all = Array.new(400_000) { |i| text(i) }
      kept = numbers.map { |i| all[i] }
      all.clear
    end
    [numbers, kept]
  end

  scenario "a fragmented heap ends within 1.2 times the pages that it needs" do
    numbers, kept = fragment
    GC.start
    before = GC.stat
    GC.compact
    after = GC.stat
    needed = GC.stat_heap.values.sum do |heap|
      (heap[:total_allocated_objects] - heap[:total_freed_objects]).ceildiv(PAGE / heap[:slot_size])
    end
    assert_operator after[:heap_eden_pages], :<=, (needed * 1.2).ceil
    assert_operator before[:heap_eden_pages], :>, needed * 4
    unused = [before, after].map { |stat| stat[:heap_empty_pages] + stat[:total_freed_pages] }
    assert_operator unused.last - unused.first, :>=, before[:heap_eden_pages] - after[:heap_eden_pages]
    assert_operator after[:total_freed_pages], :>, before[:total_freed_pages]
    assert(kept == numbers.map { |i| text(i) }, "a string changed")
    assert_ledger
  end

  portable "it counts itself and what it moved" do
    @kept = fragment
    before = GC.stat
    info = GC.compact
    assert_equal info, GC.latest_compact_info
    assert_operator info[:moved][:T_STRING], :>, 10_000
    assert_operator info[:considered][:T_STRING], :>=, info[:moved][:T_STRING]
    assert_equal([1, info[:moved].values.sum], %i[compact_count total_moved_objects].map { GC.stat(_1) - before[_1] })
  end

  portable "nothing moves unless asked" do
    _, kept = fragment
    before = addresses(kept)
    settle
    churn(1_000_000)
    assert before == addresses(kept), "an object moved"
    assert_equal [0, 0], GC.stat.values_at(:compact_count, :total_moved_objects)
  end

  portable "auto_compact compacts in majors, not in minors" do
    numbers, kept = fragment
    GC.auto_compact = true
    GC.start
    assert_operator GC.stat(:total_moved_objects), :>, 10_000
    GC.disable
    assert_equal 0, rise(-> { GC.stat(:compact_count) }) { minor }
    assert(kept == numbers.map { |i| text(i) }, "a string changed")
  end

  portable "pins are honoured, and movable references are updated" do
    cells = nil
    aside do
      cells = [Fixture::Pinning, Fixture::Unprotected, Fixture::Movable, Fixture::Embedded].map do |kind|
        Array.new(500) { |i| kind.new.tap { |cell| cell[0] = text(i) } }
      end
    end
    held = -> { cells.map { |group| group.map { |cell| Fixture.address(cell[0]) } } }
    before = held.call
    assert(Fixture.hold_on_stack { move_everything && churn })
    stayed = before.zip(held.call).map { |old, new| old.zip(new).count { |a, b| a == b } }
    assert_equal [500, 500], stayed.first(2)
    assert_operator stayed.last(2).max, :<, 50
    cells.each { |group| assert_equal(Array.new(500) { |i| text(i) }, group.map { |cell| cell[0] }) }
  end

  portable "registered roots and identity keys stay where they are" do
    objects = Array.new(500) { Fixture.keep(Object.new) }
    table = Array.new(500) { |i| [text(i), i] }.each_with_object({}.compare_by_identity) { |(k, v), all| all[k] = v }
    before = addresses(objects)
    move_everything
    assert_equal before, addresses(objects)
    assert_equal((0...500).to_a, table.keys.map { |key| table[key] })
  end

  portable "objects move to a better size class" do
    grown, shrunk, objects = nil
    aside do
      grown = Array.new(500) { +"" << ("x" * 200) }
      shrunk = Array.new(500) { Array.new(60, 1).clear }
      klass = Class.new
      fill = ->(object) { 12.times { object.instance_variable_set(:"@v#{_1}", _1) } }
      objects = Array.new(500) { klass.new }.each(&fill)
      # 3.4 moves an object only to a size class that has its shape already.
      GC.start || fill.call(klass.new)
    end
    sizes = -> { [grown, shrunk, objects].map { |group| group.sum { |object| Fixture.slot_size(object) } } }
    before = sizes.call
    info = move_everything
    assert_equal([1, -1, 1], sizes.call.zip(before).map { |now, old| now <=> old })
    assert_operator [info[:moved_up][:T_STRING], info[:moved_down][:T_ARRAY], info[:moved_up][:T_OBJECT]].min, :>, 450
    assert_equal [["x" * 200], [[]], [11]],
                 [grown.uniq, shrunk.uniq, objects.map { _1.instance_variable_get(:@v11) }.uniq]
  end

  portable "ids, weak maps, symbols, interned strings and generic variables follow their objects" do
    map = ObjectSpace::WeakMap.new
    keyed = ObjectSpace::WeakKeyMap.new
    rows = Array.new(2000) do |i|
      object = text(i).tap { _1.instance_variable_set(:@tag, [i]) }
      map[object] = object
      keyed[object] = [i]
      [object, object.object_id, "symbol#{i}".to_sym, -"interned #{i}"]
    end
    2.times { move_everything && churn }
    rows.each_with_index do |(object, id, symbol, interned), i|
      assert_equal [id, [i], [i]], [object.object_id, keyed[text(i)], object.instance_variable_get(:@tag)]
      assert_same object, map[object]
      assert_same symbol, "symbol#{i}".to_sym
      assert_same interned, -"interned #{i}"
      assert_same object, ObjectSpace._id2ref(id) if RUBY_VERSION < "4"
    end
  end

  portable "compiled code follows its constants" do
    skip "this Ruby has no YJIT" unless defined?(RubyVM::YJIT)
    RubyVM::YJIT.enable
    klass = Class.new { const_set(:LIST, %w[a b].map(&:dup)) }
    klass.class_eval("def call = [LIST, 'literal'.freeze, 1e300]", __FILE__, __LINE__)
    3.times do
      assert_equal [[%w[a b], "literal", 1e300]], Array.new(200) { klass.new.call }.uniq
      move_everything
      churn
    end
  end

  portable "it can start in any phase", env: SLICED do
    @heap = ballast
    [-> { start_major }, -> { start_sweep }, -> { GC.disable }].each do |open|
      open.call
      assert_equal 1, rise(-> { GC.stat(:compact_count) }) { GC.compact }
      assert ballast_intact?(@heap)
    end
  end

  portable "Process.warmup promotes, collects and compacts" do
    numbers, kept = fragment
    GC.start
    before = GC.stat
    young = Array.new(1000) { Object.new }
    Process.warmup
    assert_equal([1, 1], %i[major_gc_count compact_count].map { |key| GC.stat(key) - before[key] })
    assert_operator GC.stat(:old_objects), :>, kept.size + young.size
    assert_operator GC.stat(:heap_allocated_pages), :<, before[:heap_allocated_pages]
    assert(kept == numbers.map { |i| text(i) }, "a string changed")
  end
end
