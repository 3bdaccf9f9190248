# frozen_string_literal: true

module Program
  # The measured part of a program: times each step, and reads the collector's counters on either side.
  class Steps
    def initialize(first)
      @index = first
      @answer = 0
      @histogram = Histogram.new
    end

    def times(count, &)
      measured { count.times { take(&) } }.merge(answer: @answer)
    end

    # A major counts once it has started within the run and has finished marking.
    def through_majors(majors, cap, &)
      goal = GC.stat(:major_gc_count) + majors
      deadline = Program.now + (cap * 1e9).to_i
      done = false
      figures = measured do
        until done || Program.now > deadline
          take(&)
          done = GC.stat(:major_gc_count) >= goal && GC.latest_gc_info(:state) != :marking
        end
      end
      figures.merge(capped: !done)
    end

    def for_seconds(seconds, &)
      deadline = Program.now + (seconds * 1e9).to_i
      measured { take(&) while Program.now < deadline }
    end

    def take
      start = Program.now
      result = yield @index
      @histogram.record(Program.now - start)
      @answer = ((@answer * 31) + result) & 0xffff_ffff
      @index += 1
    end

    private

    def measured
      pauses = Pauses.new
      before = counters
      start = Program.now
      yield
      finish = Program.now
      spent = counters.to_h { |name, value| [name, value && (value - before[name])] }
      { wall_s: (finish - start) / 1e9, peak_mb: Memory.peak, **spent, process_gc_s: GC.total_time / 1e9,
        window_ns: [start, finish], **pauses.figures, **@histogram.figures, **default_heap }
    end

    # MMTk lacks most of GC.stat's keys.
    def counters
      stat = GC.stat
      { gc_s: GC.total_time / 1e9, cpu_s: Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID),
        collections: GC.count, majors: stat[:major_gc_count], allocations: stat[:total_allocated_objects],
        marking_ms: stat[:marking_time], sweeping_ms: stat[:sweeping_time] }
    end

    # What the driver needs to tune the default collector.
    def default_heap
      return {} unless GC.config[:implementation] == "default"

      heaps = GC.stat_heap.values.map { |heap| heap.slice(:slot_size, :heap_eden_slots, :total_allocated_objects) }
      { gc_by: GC.latest_gc_info(:gc_by), malloc_limit: GC.stat(:malloc_increase_bytes_limit), heaps: }
    end
  end
end
