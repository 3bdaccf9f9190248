# frozen_string_literal: true

require "json"
require_relative "meter"

module Tally
  # Measures each of Sidekiq's jobs as Tally::Middleware does a request.
  #
  #   config.server_middleware { |chain| chain.prepend Tally::SidekiqMiddleware, ->(sample, job) { ... } }
  #
  # Without a reporter, each sample goes to standard error as a line of JSON.
  class SidekiqMiddleware
    def initialize(reporter = nil)
      @reporter = reporter || ->(sample, _job) { $stderr.write("#{JSON.generate(sample)}\n") }
    end

    def call(_instance, job, _queue)
      meter = Meter.new("job")
      error = true
      result = yield
      error = false
      result
    ensure
      report(meter, job, error) if meter
    end

    private

    # Active Job wraps each of its jobs in one class of its own.
    def report(meter, job, error)
      @reporter.call(meter.sample(name: (job["wrapped"] || job["class"])&.to_s, error: error), job)
    rescue StandardError => e
      # An error here would make Sidekiq run a finished job again.
      Meter.complain($stderr, "Tally::SidekiqMiddleware", e)
    end
  end
end
