# frozen_string_literal: true

require "prometheus/client"
require_relative "prometheus/client"
require_relative "prometheus/reaper"
require_relative "prometheus/totals"

module Tally
  # Publishes the collector's counters and pause histogram through the prometheus-client gem.
  #
  #   Tally::Prometheus.start
  #
  # A scrape reaches one worker, which cannot ask the others. So a thread in each process adds what has happened
  # since it last looked to the client's shared store. A forked child starts from the totals that it inherits.
  class Prometheus
    # Follows the program into each child.
    module Forking
      def _fork = super.tap { |pid| Prometheus.current&.forked if pid.zero? }

      # Process.daemon does not call _fork. Its parent exits, so the child publishes the counts that were still due.
      def daemon(...) = super.tap { Prometheus.current&.resume }
    end

    class << self
      attr_reader :current

      # Registers the metrics and publishes them every `interval` seconds, and at exit. A second call does nothing.
      def start(registry: ::Prometheus::Client.registry, interval: 5)
        return current if current
        raise ArgumentError, "interval must be above 0 seconds" unless interval.is_a?(Numeric) && interval.positive?

        exporter = @current = new(registry, interval)
        Process.singleton_class.prepend(Forking)
        at_exit { exporter.finish }
        exporter.tap(&:resume)
      end

      private :new
    end

    def initialize(registry, interval)
      @client = Client.new(registry)
      @interval = interval
      @lock = Mutex.new
      @published = {}
      @gauges = {}
      Totals.declare(@client)
    end

    # Publishes this process's figures now.
    def update
      @lock.synchronize do
        publish_totals
        @gauges = Totals.gauges.merge(breakdown)
        @gauges.each { |(name, labels), value| @client.set(name, labels, value) }
        @client.reap
      end
      nil
    end

    def forked
      @published = Totals.read
      @gauges = {}
      @next_breakdown = nil
      resume
    end

    def resume
      thread = Thread.new { loop { guarded { update } if sleep(@interval) } }
      thread.name = "tally-prometheus"
      # Puma warns of threads that were started before it forks, unless they say this.
      thread.thread_variable_set(:fork_safe, true)
      nil
    end

    # Publishes the last counts, and zeroes the gauges, whose files outlive this process.
    def finish
      guarded do
        @lock.synchronize do
          publish_totals
          @gauges.each_key { |name, labels| @client.set(name, labels, 0) }
        end
      end
    end

    private

    # Measuring stops the program, so it gets at most a thousandth of the time.
    def breakdown
      now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      return @breakdown if @next_breakdown && now < @next_breakdown

      before = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
      @breakdown = Totals.breakdown
      @next_breakdown = now + (1000 * (Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - before))
      @breakdown
    end

    # Each series is marked off as it goes, so a store that fails half way gets nothing twice.
    def publish_totals
      Totals.read.each do |series, total|
        name, labels = series
        before = @published[series]
        next if total == before

        if total.is_a?(Array)
          *counts, seconds = total.zip(before || []).map { |now, earlier| now - (earlier || 0) }
          @client.observe(name, labels, counts, seconds)
        else
          @client.increment(name, labels, total - (before || 0))
        end
        @published[series] = total
      end
    end

    def guarded
      yield
      nil
    rescue StandardError => e
      # Every later round tries again.
      warn "Tally::Prometheus: #{e.class}: #{e.message.inspect}" unless @warned
      @warned = true
      nil
    end
  end
end
