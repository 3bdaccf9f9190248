# frozen_string_literal: true

require "etc"

module Cliffs
  # Measures a workload from inside, and ends one that takes too much memory.
  class Watch
    MEMORY_LIMIT_MB = 2048

    def initialize
      @schedule = File.open("/proc/thread-self/schedstat")
      @memory = File.open("/proc/self/statm")
      @most_pages = MEMORY_LIMIT_MB * MB / Etc.sysconf(Etc::SC_PAGESIZE)
      @longest_ns = nil
    end

    # Times a step of the main thread, less the time for which other processes kept it off the CPU. Waiting for a lock
    # still counts.
    def time
      waited = waited_ns
      start = Program.now
      yield
      elapsed = Program.now - start
      @longest_ns = [@longest_ns || 0, elapsed - (waited_ns - waited)].max if elapsed > (@longest_ns || 0)
    end

    def check_memory
      return if second_number(@memory) <= @most_pages

      warn "took more than #{MEMORY_LIMIT_MB} MB"
      exit!(1)
    end

    def figures
      { peak_mb: Program::Memory.peak, longest_ms: @longest_ns&.fdiv(1e6), gc_s: GC.total_time / 1e9,
        minors: GC.stat(:minor_gc_count), majors: GC.stat(:major_gc_count) }
    end

    private

    def waited_ns = second_number(@schedule)

    # This allocates nothing, so that no collection starts between two steps and goes untimed.
    def second_number(file)
      text = (Thread.current[:cliffs_watch] ||= String.new(capacity: 128))
      file.pread(128, 0, text)
      text.bytesplice(0, text.index(" "), "").to_i
    end
  end
end
