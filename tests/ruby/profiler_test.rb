# frozen_string_literal: true

require_relative "support/tally_test"

require "stringio"

# GC::Profiler, with Ruby 4.1's additions on every host.
class ProfilerTest < TallyTest
  Profiler = GC::Profiler
  TIMES = %i[GC_TIME GC_INVOKE_TIME GC_WALL_TIME GC_INVOKE_WALL_TIME GC_PAUSE_TIME GC_STOP_TIME GC_STW_TIME
             GC_MARK_WALL_TIME GC_SWEEP_WALL_TIME GC_COMPACT_WALL_TIME].freeze
  NUMBERS = %i[GC_SEQUENCE HEAP_USE_SIZE HEAP_TOTAL_SIZE HEAP_TOTAL_OBJECTS MOVED_OBJECTS].freeze
  DETAIL = %i[GC_MARK_TIME GC_SWEEP_TIME ALLOCATE_INCREASE ALLOCATE_LIMIT HEAP_USE_PAGES HEAP_LIVE_OBJECTS
              HEAP_FREE_OBJECTS HAVE_FINALIZE].freeze
  # 4.1's default has these additions, so there the tests are checked against it.
  ADDED = { portable: RUBY_VERSION >= "4.1" }.freeze

  def sequences(**) = Profiler.raw_data(**).map { |record| record[:GC_SEQUENCE] }

  def record(collections)
    settle
    GC.disable
    Profiler.enable
    collections.times { GC.start }
    Profiler.raw_data
  end

  def assert_times(record)
    assert_equal record[:GC_PAUSE_TIME], record[:GC_STOP_TIME] + record[:GC_STW_TIME]
    assert_operator record[:GC_WALL_TIME], :<, record[:GC_STW_TIME]
    assert_in_delta record[:GC_WALL_TIME], record.values_at(*TIMES.last(3)).sum, 1e-6
    assert_operator record.values_at(*TIMES).min, :>=, 0.0
  end

  like_default "a disabled, empty and cleared profiler" do
    GC.disable
    %i[enabled? raw_data result total_time report clear enable enabled? raw_data result total_time report].map do |call|
      Profiler.public_send(call)
    end + [GC.start, Profiler.disable, Profiler.raw_data, Profiler.result, Profiler.total_time, Profiler.enable,
           Profiler.raw_data.size, Profiler.clear, Profiler.raw_data]
  end

  like_default "the host's keys, their order and the flags" do
    record(1)
    minor
    added = RUBY_VERSION >= "4.1" ? [] : TIMES.drop(2) + [:GC_SEQUENCE]
    Profiler.raw_data.map do |entry|
      [entry.except(*added).map { |key, value| [key, value.class] }, entry[:GC_FLAGS].keys,
       entry[:GC_FLAGS].slice(:major_by, :gc_by, :immediate_sweep), entry.values_at(:GC_IS_MARKED, :MOVED_OBJECTS)]
    end
  end

  like_default "the layout of result and report" do
    record(2)
    Profiler.report(out = StringIO.new)
    title, heading, *rows = Profiler.result.lines
    [out.string == Profiler.result, title.sub(GC.count.to_s, "N"), heading, rows.map { |row| row.split.first },
     rows.map { |row| row.gsub(/[ \d]/, "9") }]
  end

  scenario "records have the wall-clock keys", **ADDED do
    entry = record(1).first
    assert_equal (TIMES + NUMBERS + %i[GC_FLAGS GC_IS_MARKED]).sort, entry.keys.sort
    assert_equal [Float], entry.values_at(*TIMES).map(&:class).uniq
    assert_equal [Integer], entry.values_at(*NUMBERS).map(&:class).uniq
    assert_equal 0.0, entry[:GC_COMPACT_WALL_TIME]
    assert_predicate entry.values_at(*TIMES - %i[GC_STOP_TIME GC_COMPACT_WALL_TIME]).min, :positive?
  end

  scenario "sequence numbers start at zero and survive clear", **ADDED do
    record(3)
    assert_equal [0, 1, 2], sequences
    Profiler.clear
    GC.start
    assert_equal [3], sequences
  end

  scenario "since and limit choose records", **ADDED do
    record(5)
    { { since: 2 } => [3, 4], { since: 4 } => [], { since: 99 } => [], { limit: 2 } => [3, 4], { limit: 0 } => [],
      { limit: 99 } => [0, 1, 2, 3, 4], { since: 0, limit: 3 } => [2, 3, 4], { since: 3, limit: 3 } => [4],
      { since: nil, limit: nil } => [0, 1, 2, 3, 4] }.each { |options, kept| assert_equal kept, sequences(**options) }
  end

  scenario "arguments are checked even when disabled", **ADDED do
    [{ limit: -1 }, { since: -1 }, { unknown: 1 }].each { |bad| assert_raises(ArgumentError) { sequences(**bad) } }
    [{ limit: "1" }, { since: :one }].each { |bad| assert_raises(TypeError) { sequences(**bad) } }
    [0, -1].each { |bad| assert_raises(ArgumentError) { Profiler.configure(max_records: bad) } }
    assert_raises(TypeError) { Profiler.configure(max_records: "1") }
    assert_raises(ArgumentError) { Profiler.configure(unknown: 1) }
    assert_raises(ArgumentError) { Profiler.raw_data(1) }
    assert_nil Profiler.raw_data(limit: 1, since: 0)
  end

  scenario "configure bounds the records and discards the old ones", **ADDED do
    record(2)
    Profiler.configure
    assert_equal [0, 1], sequences
    assert_nil Profiler.configure(max_records: 3)
    assert_empty sequences
    5.times { GC.start }
    assert_equal [4, 5, 6], sequences
    assert_in_delta Profiler.raw_data.sum { |entry| entry[:GC_TIME] }, Profiler.total_time, 1e-9
  end

  scenario "4096 records are kept unless unbounded", **ADDED do
    record(0)
    4100.times { minor }
    assert_equal (4..4099).to_a, sequences
    Profiler.configure(max_records: nil)
    4100.times { minor }
    assert_equal 4100, sequences.size
  end

  scenario "the total covers dropped records where the host drops none" do
    record(0)
    spent = rise(-> { GC.total_time }) { 6000.times { minor } } / 1e9
    kept = Profiler.raw_data.sum { |entry| entry[:GC_TIME] }
    assert_operator kept, :<, spent * 0.95
    assert_in_epsilon RUBY_VERSION >= "4.1" ? kept : spent, Profiler.total_time, 0.02
    Profiler.clear
    assert_equal 0.0, Profiler.total_time
  end

  scenario "a child's invoke times follow its parent's" do
    record(2)
    child = fork { exit!(GC.start || rising?(Profiler.raw_data, %i[GC_INVOKE_TIME GC_INVOKE_WALL_TIME])) }
    assert_predicate Process.wait2(child).last, :success?
  end

  scenario "detail adds its keys" do
    plain = record(1).first.keys
    Profiler.configure(detail: true)
    GC.start
    entry = Profiler.raw_data.last
    assert_equal plain + DETAIL, entry.keys
    assert_in_delta entry[:GC_TIME], entry[:GC_MARK_TIME] + entry[:GC_SWEEP_TIME], 1e-6
    assert_in_delta GC.stat(:heap_live_slots), entry[:HEAP_LIVE_OBJECTS], 500
    assert_includes [true, false], entry[:HAVE_FINALIZE]
    Profiler.configure(detail: false)
    assert_equal plain, Profiler.raw_data.last.keys
  end

  scenario "sizes and times match the ledger" do
    @heap = ballast(40_000)
    entry = record(1).first
    cycle = GC::Tally.cycles.last
    assert_equal cycle[:mark_end][:live], entry[:HEAP_USE_SIZE]
    assert_includes cycle[:low][:capacity]..cycle[:high][:capacity], entry[:HEAP_TOTAL_SIZE]
    assert_in_epsilon GC.stat(:heap_available_slots), entry[:HEAP_TOTAL_OBJECTS], 0.1
    assert_in_delta cycle[:cpu_ns].values.sum / 1e9, entry[:GC_TIME], 1e-6
    assert_in_delta cycle[:pause_total_ns] / 1e9, entry[:GC_PAUSE_TIME], 1e-6
    assert_in_delta cycle[:uptime_ns] / 1e9, entry[:GC_INVOKE_WALL_TIME], 1e-6
  end

  scenario "compaction has its own time and moved objects" do
    @heap = ballast(40_000).each { |row| row.select!.with_index { |_, i| i % 10 == 3 } }
    record(0)
    moved = rise(-> { GC.stat(:total_moved_objects) }) { GC.compact }
    entry = Profiler.raw_data.last
    assert_times entry
    assert_predicate [moved, entry[:GC_COMPACT_WALL_TIME]].min, :positive?
    assert_equal moved, entry[:MOVED_OBJECTS]
  end

  scenario "a minor inside a major waits for it, and clear leaves both", env: SLICED do
    @heap = ballast
    Profiler.enable
    before = GC.total_time
    start_major
    minor
    assert_empty sequences
    Profiler.clear
    GC.start
    records = Profiler.raw_data
    assert_equal (0...records.size).to_a, sequences
    assert_equal([:force, nil], records.first(2).map { |entry| entry[:GC_FLAGS][:major_by] })
    records.each { |entry| assert_times entry }
    assert_operator Profiler.total_time, :<=, ((GC.total_time - before) / 1e9) + 1e-6
  end

  scenario "polling with since sees each record once, in order", env: SLICED do
    @heap = ballast
    Profiler.enable
    first = GC.count
    seen = []
    3.times do
      start_major
      churn_until("the end of marking") { seen.concat(sequences(since: seen.last)) && state != :marking }
    end
    GC.start
    assert_equal (0...(GC.count - first)).to_a, seen + sequences(since: seen.last)
    Profiler.raw_data.each { |entry| assert_times entry }
    assert rising?(Profiler.raw_data, %i[GC_INVOKE_TIME GC_INVOKE_WALL_TIME])
  end

  scenario "one reader clearing the profiler hides nothing from another", env: SLICED do
    @heap = ballast(100_000)
    Profiler.enable
    cleared = 0
    clearer = Thread.new { loop { (cleared += Profiler.raw_data.size) && (Profiler.clear || Thread.pass) } }
    seen = []
    poll = -> { seen.concat(GC::Tally.cycles(since: seen.last&.fetch(:sequence))) }
    300.times do |round|
      GC.start(immediate_mark: false, immediate_sweep: false) if round % 100 == 1
      churn(8000) || Thread.pass || poll.call
    end
    clearer.kill.join
    GC.start || poll.call
    assert_predicate cleared, :positive?
    assert_equal [(0...GC.count).to_a] * 2, [seen.map { _1[:sequence] }, seen.map { _1[:start_sequence] }.sort]
  end
end
