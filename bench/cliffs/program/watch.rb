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
      restart
    end

    # Starts the clock afresh, after something that is no part of a step.
    def restart
      @start_ns = Program.now
      @waited_ns = second_number(@schedule)
    end

    # Ends a step of the main thread and starts the next, so that no stall can fall between the two. The time for which
    # the thread waited for a CPU does not count, but waiting for a lock does.
    def lap
      start_ns = @start_ns
      waited_ns = @waited_ns
      restart
      @longest_ns = [@longest_ns || 0, @start_ns - start_ns - (@waited_ns - waited_ns)].max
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

    # This allocates nothing, so that it adds no work for the collector.
    def second_number(file)
      text = (Thread.current[:cliffs_watch] ||= String.new(capacity: 128))
      file.pread(128, 0, text)
      text.bytesplice(0, text.index(" "), "").to_i
    end
  end
end
