# frozen_string_literal: true

require_relative "support/tally_test"

# A program that does not know about tally sees the host that it expects.
class CompatibilityTest < TallyTest
  def shape(hash) = hash.map { |key, value| [key, value.class] }

  like_default "the keys of stat from boot onwards" do
    [shape(GC.stat), ballast(20_000) && GC.compact && shape(GC.stat), GC.stat.keys.map { |key| GC.stat(key).class }]
  end

  like_default "the keys of stat_heap" do
    [GC.stat_heap.values.map { |heap| shape(heap) }.uniq, shape(GC.stat_heap(0)), GC.stat_heap(0, :slot_size).class,
     GC.stat_heap.keys == (0...GC::INTERNAL_CONSTANTS[:HEAP_COUNT]).to_a]
  end

  like_default "stat_heap fills the hashes that it is given" do
    inner = { mine: 1 }
    outer = { 0 => inner, mine: 2 }
    [GC.stat_heap(nil, outer).equal?(outer), outer[0].equal?(inner), inner.keys, outer[:mine]]
  end

  like_default "latest_gc_info after each kind of GC.start" do
    settle
    [{}, { full_mark: false }].map do |options|
      GC.start(**options)
      info = GC.latest_gc_info
      [shape(info), info.except(:weak_references_count, :retained_weak_references_count),
       info.keys.map { |key| GC.latest_gc_info(key).class }]
    end
  end

  like_default "latest_gc_info names the cause" do
    settle
    causes = [Fixture.collect || GC.latest_gc_info(:gc_by)]
    count = GC.count
    Object.new while GC.count == count
    causes << GC.latest_gc_info(:gc_by)
    # The default needs slots to spare in each size, or it runs out of those first.
    aside { Array.new(100_000) { "x" * (_1 % 600) }.clear }
    GC.start
    count = GC.count
    String.new(capacity: 4 * MB) while GC.count == count
    causes << GC.latest_gc_info(:gc_by)
  end

  like_default "errors" do
    [-> { GC.stat(:nothing) }, -> { GC.stat("count") }, -> { GC.stat(1) }, -> { GC.stat([]) }, -> { GC.stat(false) },
     -> { GC.stat(:count, :time) }, -> { GC.stat({}.freeze) }, -> { GC.stat(:größe) },
     -> { GC.stat(:"#{rand.class}x") },
     -> { GC.stat_heap(-1) }, -> { GC.stat_heap(99) }, -> { GC.stat_heap("0") },
     -> { GC.stat_heap(0, :nothing) }, -> { GC.stat_heap(nil, :slot_size) }, -> { GC.stat_heap(0, 1) },
     -> { GC.latest_gc_info(:nothing) }, -> { GC.latest_gc_info(1) }, -> { GC.latest_gc_info({}.freeze) },
     -> { GC.config(implementation: "x") }, -> { GC.config(1) }, -> { GC.compact(1) },
     -> { GC.verify_compaction_references(nothing: 1) }, -> { GC::Profiler.enable(1) }].map { |call| outcome(&call) }
  end

  like_default "keywords other than scope are a hash to fill" do
    GC.stat(mine: 1).keys
  end

  like_default "methods and their arities" do
    [GC.singleton_methods.sort.map { |name| [name, GC.method(name).arity] }, GC.constants.sort - [:Tally],
     GC::Profiler.singleton_methods.sort - [:configure], GC.singleton_class.ancestors.size]
  end

  like_default "constants" do
    [shape(GC::INTERNAL_CONSTANTS), GC::INTERNAL_CONSTANTS.frozen?, GC::OPTS.class, GC::OPTS.frozen?]
  end

  like_default "what the switches return" do
    [GC.disable, GC.disable, GC.enable, GC.enable, GC.start, GC.stress, GC.auto_compact, GC.measure_total_time,
     GC.public_send(:auto_compact=, 1), GC.auto_compact, GC.verify_internal_consistency,
     [1, 7, true, nil, false].map { |value| (GC.stress = value).then { GC.stress } }]
  end

  like_default "the host's part of config" do
    [{}, { rgengc_allow_full_mark: nil }, { rgengc_allow_full_mark: 1 }, { unknown: 1 }].map do |change|
      GC.config(**change)
      GC.config.reject { |key, _| key.start_with?("tally_") }.merge(implementation: nil).to_a
    end
  end

  like_default "what compaction returns" do
    [GC.compact, GC.latest_compact_info, GC.verify_compaction_references].map do |info|
      [shape(info), info.values.flat_map { |table| table.map { |pair| pair.map(&:class) } }.uniq]
    end
  end

  like_default "the flags in a heap dump" do
    require "objspace"
    require "json"
    objects = [[], Fixture::Unprotected.new]
    settle
    objects.map { |object| JSON.parse(ObjectSpace.dump(object)).fetch("flags", {}).slice("wb_protected", "old") }
  end

  like_default "the slot sizes of plain objects" do
    (0..9).map do |count|
      definition = "def initialize = (#{Array.new(count) { |i| "@v#{i} = 1" }.join(';')})"
      Fixture.slot_size(Class.new { class_eval(definition) }.new)
    end
  end

  portable "stat can be stubbed and restored" do
    original = GC.method(:stat)
    $VERBOSE = nil
    def GC.stat(*) = :stubbed
    assert_equal :stubbed, GC.stat
    GC.define_singleton_method(:stat, original)
    assert_equal GC.count, GC.stat(:count)
  end

  def test_boots_silently_with_warnings_on
    child = Child.run("-w", "--enable-gems", "-e", "print GC.stat(:count).class")
    assert_equal ["Integer", ""], [child.stdout, child.stderr]
  end

  def test_the_module_exists_only_under_tally
    child = Child.run("-e", "p defined?(GC::Tally)", env: { RUBY_GC_LIBRARY: nil })
    assert_equal "nil\n", child.stdout
  end
end
