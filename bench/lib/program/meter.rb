# frozen_string_literal: true

module Program
  # What a block cost: reads the clocks and the collector's counters on either side of it.
  module Meter
    class << self
      def measure(&)
        return spent(&) unless Program.text(:timeline)

        figures = nil
        pauses = Instruments.record_pauses { figures = spent(&) }
        figures.merge(Timeline.new(pauses).figures)
      end

      private

      def spent
        pauses = Pauses.new
        before = counters
        start = Program.now
        yield
        finish = Program.now
        spent = counters.to_h { |name, value| [name, value && (value - before[name])] }
        { wall_s: (finish - start) / 1e9, peak_mb: Memory.peak, **spent, process_gc_s: GC.total_time / 1e9,
          window_ns: [start, finish], **pauses.figures, **default_heap }
      end

      # MMTk lacks most of GC.stat's keys.
      def counters
        stat = GC.stat
        { gc_s: GC.total_time / 1e9, cpu_s: Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID),
          collections: GC.count, minors: stat[:minor_gc_count], majors: stat[:major_gc_count],
          allocations: stat[:total_allocated_objects], marking_ms: stat[:marking_time],
          sweeping_ms: stat[:sweeping_time], **tally_counters }
      end

      def tally_counters
        return {} unless defined?(GC::Tally)

        { allocated_mb: GC::Tally.stat(:allocated_bytes).fdiv(2**20),
          promoted_mb: GC::Tally.stat(:promoted_bytes).fdiv(2**20) }
      end

      # What the driver needs to tune the default collector.
      def default_heap
        return {} unless GC.config[:implementation] == "default"

        heaps = GC.stat_heap.values.map { |heap| heap.slice(:slot_size, :heap_eden_slots, :total_allocated_objects) }
        { gc_by: GC.latest_gc_info(:gc_by), malloc_limit: GC.stat(:malloc_increase_bytes_limit), heaps: }
      end
    end
  end
end
