# frozen_string_literal: true

require_relative "tools"

class ProfilersTest < TallyTest
  include Tools

  Kept = Struct.new(:text)

  def keep_one_in_ten(count)
    @kept = []
    count.times do |i|
      object = Kept.new(i.to_s)
      @kept << object if (i % 10).zero?
    end
  end

  like_default "memory_profiler counts" do
    use "memory_profiler"
    report = MemoryProfiler.report(trace: [Kept, String]) { aside { keep_one_in_ten(50_000) } }
    counts = [report.allocated_objects_by_class, report.retained_objects_by_class].map do |rows|
      rows.to_h { |row| row.values_at(:data, :count) }
    end
    raise "wrong counts: #{counts}" unless counts.map { |by_class| by_class[Kept.name] } == [50_000, 5000]

    counts
  end

  portable "StackProf samples collections by the wall clock" do
    use "stackprof"
    @heap = ballast
    profile = StackProf.run(mode: :wall, interval: 200, raw: true) do
      10.times do
        keep_one_in_ten(50_000)
        GC.start
      end
    end
    names = profile[:frames].values.map { |frame| frame[:name] }
    assert_predicate profile[:gc_samples], :positive?
    assert_empty ["ProfilersTest#keep_one_in_ten", "(marking)", "(sweeping)"] - names
    assert ballast_intact?(@heap)
  end

  portable "StackProf samples every allocation" do
    use "stackprof"
    profile = StackProf.run(mode: :object) do
      keep_one_in_ten(100_000)
      GC.start
    end
    frame = profile[:frames].values.find { |each| each[:name] == "Integer#to_s" }
    assert_equal 100_000, frame[:samples]
    assert_includes 200_000..200_100, profile[:samples]
  end

  portable "heapy reads a heap dump" do
    use "objspace", "heapy"
    GC.start
    generation = GC.count
    ObjectSpace.trace_object_allocations_start
    GC.disable
    aside { keep_one_in_ten(20_000) }
    GC.enable
    GC.start
    File.open("heap.json", "w") { |file| ObjectSpace.dump_all(output: file) }
    ObjectSpace.trace_object_allocations_stop
    overview, = capture_io { Heapy::Analyzer.new("heap.json").analyze }
    assert_includes 4000..4100, overview[/Generation: +#{generation} object count: (\d+)/, 1].to_i, overview
    detail, = capture_io { Heapy::Analyzer.new("heap.json").drill_down(generation, 50) }
    busiest = detail[/^object count.*\n=+\n +(\d+) +#{Regexp.escape(__FILE__)}:/, 1]
    assert_includes 4000..4100, busiest.to_i, detail
  end
end
