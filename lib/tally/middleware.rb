# frozen_string_literal: true

require "etc"
require "json"
require "rack/body_proxy"

module Tally
  # Measures each request in the same way under any collector, so that a canary can be set beside its peers.
  #
  #   use(Tally::Middleware) { |sample, env| ... }
  #
  # Without a block, each sample goes to rack.errors as a line of JSON. A request lasts until its body is closed.
  # The counters are the process's, so requests that overlap in threads each see the collections that delayed them.
  class Middleware
    COLLECTOR = (GC.respond_to?(:config) ? GC.config.fetch(:implementation, "default") : "default").freeze
    PAGE_BYTES = Etc.sysconf(Etc::SC_PAGESIZE) || 0
    private_constant :PAGE_BYTES

    def initialize(app, &reporter)
      @app = app
      @reporter = reporter || ->(sample, env) { env["rack.errors"].write("#{JSON.generate(sample)}\n") }
    end

    def call(env)
      start = counters
      status, headers, body = @app.call(env)
      response = [status, headers, Rack::BodyProxy.new(body) { report(start, env) }]
    ensure
      report(start, env) if start && !response
    end

    private

    def counters
      [Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond), GC.total_time,
       GC.stat(:minor_gc_count), GC.stat(:major_gc_count), GC.stat(:total_allocated_objects)]
    end

    def report(start, env)
      wall, gc_time, minors, majors, allocated = counters.zip(start).map { |now, before| now - before }
      sample = { collector: COLLECTOR, pid: Process.pid, wall_ns: wall, gc_time_ns: gc_time, minors: minors,
                 majors: majors, allocated_objects: allocated, rss_bytes: rss_bytes }
      @reporter.call(sample, env)
    rescue StandardError => e
      # A metrics backend that is down must not fail the request, or hide the request's own error.
      env["rack.errors"].write("Tally::Middleware: #{e.class}: #{e.message.inspect}\n")
    end

    def rss_bytes
      File.read("/proc/self/statm").split.fetch(1).to_i * PAGE_BYTES
    rescue SystemCallError
      nil
    end
  end
end
