# frozen_string_literal: true

require_relative "support/tally_test"

require "weakref"

# Roots, weak references, ids, finalizers, heap walks, stress and disable.
class ObjectsTest < TallyTest
  def self.note_in(list) = ->(id) { list << id }

  portable "a word on the machine stack keeps its object" do
    assert(Fixture.hold_on_stack { 4.times { minor || churn(200_000) || GC.start } })
  end

  portable "sleeping threads and suspended fibers keep their objects" do
    gate = Queue.new
    threads = Array.new(8) { Thread.new { Fixture.hold_on_stack { gate.pop } } }
    fibers = Array.new(50) { Fiber.new { Fixture.hold_on_stack { Fiber.yield } }.tap(&:resume) }
    Thread.pass until gate.num_waiting == 8
    4.times { minor || churn(200_000) || GC.start }
    gate.close
    assert_equal [true], (threads.map(&:value) + fibers.map(&:resume)).uniq
  end

  { "a minor" => [0, -> { minor }], "a major" => [4, -> { GC.start }],
    "a sliced major" => [4, -> { start_major || finish_major }] }.each do |name, (age, collect)|
    portable "#{name} clears weak references to the dead, and only those", env: SLICED do
      map = ObjectSpace::WeakMap.new
      keyed = ObjectSpace::WeakKeyMap.new
      @heap = ballast
      GC.disable
      objects = nil
      aside { objects = Array.new(2000) { |i| (map[i] = "target #{i}").tap { |target| keyed[target] = i } } }
      age.times { GC.start }
      aside { objects.fill(nil, 1000) }
      GC.enable
      instance_exec(&collect)
      churn
      assert((0...1000).all? { |i| map[i].equal?(objects[i]) && keyed["target #{i}"] == i })
      survivors = (1000...2000).select { |i| map.key?(i) || keyed.key?("target #{i}") }
      assert_operator survivors.size, :<, 20
    end
  end

  portable "an old weak map lets go of a young target that dies later" do
    map = ObjectSpace::WeakMap.new
    settle
    targets = nil
    aside { targets = Array.new(1000) { |i| map[i] = "target #{i}" } }
    minor
    aside { targets.clear }
    2.times { minor || churn(200_000) }
    assert((0...1000).all? { |i| [nil, "target #{i}"].include?(map[i]) })
    GC.start
    assert_operator map.keys.size, :<, 20
  end

  portable "weak maps can be filled and emptied during a major", env: SLICED do
    @heap = ballast
    maps = Array.new(20) { ObjectSpace::WeakMap.new }
    serial = 0
    3.times do
      start_major
      churn_until("the end of marking") do
        maps.each { |map| 10.times { map[serial += 1] = "target #{serial}" } && map.delete(serial - rand(400)) }
        maps[rand(20)] = ObjectSpace::WeakMap.new
        state != :marking
      end
      maps.each { |map| assert(map.each_pair { |key, value| break if value != "target #{key}" }) }
    end
  end

  portable "ids are stable and never reused" do
    kept = Array.new(1000) { Object.new }
    ids = kept.map(&:object_id)
    others = Array.new(5) { Array.new(5000) { Object.new.object_id }.tap { GC.start } }.flatten
    assert_equal ids, kept.map(&:object_id)
    assert_equal 26_000, (ids | others).size
  end

  portable "a dead id raises RangeError" do
    skip "Ruby 4.1 has no _id2ref" unless ObjectSpace.respond_to?(:_id2ref)
    $VERBOSE = nil
    ids = nil
    aside { ids = Array.new(1000) { Object.new.object_id } }
    GC.start(immediate_sweep: false)
    assert_operator ids.count { |id| outcome { [ObjectSpace._id2ref(id)] }.first == RangeError }, :>, 980
    assert_raises(RangeError) { ObjectSpace._id2ref(1 << 50) }
  end

  portable "finalizers run once, with the id, and only for the dead" do
    finalized = []
    objects = ids = nil
    aside do
      objects = Array.new(2000) { Object.new.tap { ObjectSpace.define_finalizer(_1, ObjectsTest.note_in(finalized)) } }
      ids = objects.map(&:object_id)
      objects[1000, 500].each { |object| ObjectSpace.undefine_finalizer(object) }
      objects.fill(nil, 1000)
    end
    settle
    assert_empty finalized - ids.last(500)
    assert_equal finalized.uniq, finalized
    assert_operator finalized.size, :>, 480
    assert_equal 0, GC.stat(:heap_final_slots)
  end

  portable "finalizers are copied, deduplicated, and may collect or raise" do
    finalized = []
    note = ObjectsTest.note_in(finalized)
    rude = Class.new { def call(_id) = GC.start(full_mark: false) || raise("from a finalizer") }.new
    $VERBOSE = nil
    aside do
      100.times do
        Object.new.tap { |object| [rude, note, note].each { ObjectSpace.define_finalizer(object, _1) } }.clone
      end
    end
    settle
    assert_includes 190..200, finalized.size
  end

  portable "extensions' objects are freed once, at once or deferred" do
    kinds = [Fixture::Unprotected, Fixture::Pinning, Fixture::Movable, Fixture::Embedded]
    kept = kinds.map(&:new)
    aside { kinds.each { |kind| 5000.times { kind.new } } }
    settle
    assert_includes 19_980..20_000, Fixture.freed_cells
    assert_equal([nil] * 4, kept.map { |cell| cell[0] })
  end

  portable "forgotten files are closed when descriptors run out", rlimit_nofile: 64 do
    assert_equal(2000, Array.new(2000) { File.new(File::NULL).fileno }.size)
  end

  portable "buffers of dead objects go back to malloc" do
    makers = [-> { +"" << ("x" * 5000) }, -> { [].fill(0, 0, 600) }, -> { {}.tap { |h| 100.times { h[_1] = 1 } } },
              -> { 1 << 40_000 }, -> { Struct.new(:a).new }, -> { "".dup.tap { _1.instance_variable_set(:@a, 1) } }]
    round = -> { makers.each { |make| 3000.times { make.call } } && GC.start }
    2.times { round.call }
    assert_operator rise(-> { rss }) { 8.times { round.call } }, :<, 40 * MB
  end

  scenario "a closed file's finalizer runs" do
    finalized = []
    note = ObjectsTest.note_in(finalized)
    aside { 50.times { ObjectSpace.define_finalizer(File.new(File::NULL).tap(&:close), note) } }
    settle
    assert_operator finalized.size, :>, 45
  end

  portable "recursion in C that allocates as it overflows the stack can be rescued" do
    needs_overflow_recovery
    nested = "\x04\b#{"[\a\"\x02X\x02#{'a' * 600}" * 3000}0".b
    rescued = Fiber.new do
      Array.new(500) do
        Marshal.load(nested) # rubocop:disable Security/MarshalLoad
      rescue SystemStackError
        true
      end
    end.resume
    assert_equal [true], rescued.uniq
  end

  # Extensions set a buffer's new length first, and their mark functions would read past its end.
  portable "realloc starts no collection" do
    assert_equal 0, Fixture.collections_in_realloc(200)
  end

  # 4.0 loses an entry of its table whenever a look-up meets a dead string that has not been swept.
  scenario "interning the same strings again and again does not grow their table" do
    net_malloc = -> { GC.start || GC.stat(scope: :ractor).then { _1[:total_malloc_bytes] - _1[:total_free_bytes] } }
    intern = ->(count) { count.times { |i| [-"key #{i % 40_000}", "x" * 100] } }
    intern.call(500_000)
    assert_operator rise(net_malloc) { intern.call(3_000_000) }, :<, 4 * MB
  end

  def test_a_copy_shares_later_finalizers_as_under_the_default
    program = "a = []; ObjectSpace.define_finalizer(a) { p 1 }; b = a.dup; ObjectSpace.define_finalizer(a) { p 2 }"
    ours, theirs = [{}, { RUBY_GC_LIBRARY: nil }].map { |env| Child.run("-e", program, env:).stdout.split.sort }
    assert_includes theirs, "2"
    assert_equal theirs, ours
  end

  def test_finalizers_run_at_exit_even_those_defined_by_finalizers
    output = Child.run("-e", <<~RUBY) { |child, dir| child.stdout + File.read("#{dir}/unflushed") }
      def later(text, &more) = ObjectSpace.define_finalizer(($kept ||= []).push(Object.new).last, proc { puts text; more&.call })
      later("first") { later("second") }
      File.open("unflushed", "w").write("flushed\n")
    RUBY
    assert_equal %w[first second flushed], output.split
  end

  portable "a heap walk shows the living and none of the dead", env: SLICED do
    klass = Class.new
    @heap = ballast
    kept = Array.new(1000) { klass.new }
    aside { 20_000.times { klass.new } }
    start_sweep
    assert_includes 1000..1020, ObjectSpace.each_object(klass).count
    start_major
    assert_empty kept - ObjectSpace.each_object(klass).to_a
  end

  portable "a heap walk's block may allocate, collect, raise and walk" do
    klass = Class.new
    kept = Array.new(50) { klass.new }
    visited = ObjectSpace.each_object(klass) { churn || GC.start || ObjectSpace.each_object(Class).first }
    assert_equal kept.size, visited
    assert_raises(IOError) { ObjectSpace.each_object(klass) { |object| raise IOError if object == kept[25] } }
    assert_predicate rise(-> { GC.count }) { churn(2_000_000) }, :positive?
  end

  portable "count_objects agrees with stat" do
    counts = ObjectSpace.count_objects
    stat = GC.stat
    2.times { GC.start || (ObjectSpace.count_objects(counts) && GC.stat(stat)) }
    assert_equal stat.values_at(:heap_available_slots, :heap_free_slots), counts.values_at(:TOTAL, :FREE)
  end

  portable "disable stops every automatic collection, but not GC.start" do
    GC.disable
    assert_equal 0, rise(-> { GC.count }) { churn(1_000_000) || 300.times { String.new(capacity: MB) } }
    assert_equal 1, rise(-> { GC.count }) { GC.start }
  end

  portable "stress collects at every allocation, and its first bit means minors" do
    { true => :major_gc_count, 1 => :minor_gc_count }.each do |stress, key|
      settle
      collections = rise(-> { GC.stat(key) }) do
        GC.stress = stress
        20.times { Object.new }
        GC.stress = false
      end
      assert_operator collections, :>=, 20
    end
  end

  portable "malloc hooks work without the GVL" do
    threads = Array.new(3) { Thread.new { Fixture.malloc_without_gvl(100_000, 50_000) } }
    heap = ballast(40_000)
    churn while threads.any?(&:alive?)
    threads.each(&:join)
    assert ballast_intact?(heap)
  end
end
