# frozen_string_literal: true

require "etc"

module Tally
  # Measures one request or job, in the same way under any collector.
  #
  # The counters are the process's, so those that overlap in threads each see the collections that delayed them.
  class Meter
    COLLECTOR = (GC.respond_to?(:config) ? GC.config.fetch(:implementation, "default") : "default").freeze
    HOST = Etc.uname.fetch(:nodename).dup.force_encoding(Encoding::UTF_8).scrub.freeze
    private_constant :HOST

    # A container that is restarted has the same host and pid as before, so each process also draws a number.
    def self.process_id
      identity = @identity
      identity = @identity = [Process.pid, Random.new.rand(1 << 42)] unless identity&.first == Process.pid
      identity.last
    end

    # Logs why a sample was not reported, unless the stream itself is what failed.
    def self.complain(stream, source, error)
      stream.write("#{source}: #{error.class}: #{error.message.inspect}\n")
      nil
    rescue IOError, SystemCallError
      nil
    end

    def initialize(kind)
      @kind = kind
      @start = counters
    end

    # What has happened since it was made. `collector` must stay first, since `tally compare` searches logs for it.
    def sample(name: nil, error: false)
      wall, gc_time, minors, majors, allocated = counters.zip(@start).map { |now, before| now - before }
      rss, peak_rss = resident_bytes
      { collector: COLLECTOR, pid: Process.pid, wall_ns: wall, gc_time_ns: gc_time, minors: minors, majors: majors,
        allocated_objects: allocated, rss_bytes: rss, kind: @kind, host: HOST, peak_rss_bytes: peak_rss,
        process_id: Meter.process_id, unix_time_ns: Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond),
        name: name && String.new(name, encoding: Encoding::UTF_8).scrub, error: error }
    end

    private

    def counters
      [Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond), GC.total_time,
       GC.stat(:minor_gc_count), GC.stat(:major_gc_count), GC.stat(:total_allocated_objects)]
    end

    # The current RSS and its peak.
    def resident_bytes
      status = File.binread("/proc/self/status")
      [/^VmRSS:\s*(\d+)/, /^VmHWM:\s*(\d+)/].map { |line| status[line, 1]&.to_i&.*(1024) }
    rescue SystemCallError
      []
    end
  end
end
