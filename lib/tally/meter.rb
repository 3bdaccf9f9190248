# frozen_string_literal: true

require "etc"

module Tally
  # Measures one request or job, in the same way under any collector.
  #
  # The counters are the process's, so those that overlap in threads each see the collections that delayed them.
  class Meter
    COLLECTOR = (GC.respond_to?(:config) ? GC.config.fetch(:implementation, "default") : "default").freeze
    HOST = Etc.uname.fetch(:nodename).dup.force_encoding(Encoding::UTF_8).scrub.freeze
    PAGE_BYTES = Etc.sysconf(Etc::SC_PAGESIZE) || 0
    private_constant :HOST, :PAGE_BYTES

    def initialize(kind)
      @kind = kind
      @start = counters
    end

    # What has happened since it was made. `tally compare` finds a sample in a log by its first key.
    def sample
      wall, gc_time, minors, majors, allocated = counters.zip(@start).map { |now, before| now - before }
      { collector: COLLECTOR, pid: Process.pid, wall_ns: wall, gc_time_ns: gc_time, minors: minors, majors: majors,
        allocated_objects: allocated, rss_bytes: rss_bytes, kind: @kind, host: HOST }
    end

    private

    def counters
      [Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond), GC.total_time,
       GC.stat(:minor_gc_count), GC.stat(:major_gc_count), GC.stat(:total_allocated_objects)]
    end

    def rss_bytes
      File.read("/proc/self/statm").split.fetch(1).to_i * PAGE_BYTES
    rescue SystemCallError
      nil
    end
  end
end
