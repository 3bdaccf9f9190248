# frozen_string_literal: true

require_relative "../../libraries"
require "instruments"

module Program
  # A run's pauses by the wall clock, as [start, finish] pairs of nanoseconds in order. Short pauses that come close
  # together hold a program up as one long pause does, so this finds the worst share that they took of a window of time.
  class Timeline
    def initialize(pauses)
      @pauses = pauses
    end

    # A collector that announces no pauses gives no figures.
    def figures
      return {} if @pauses.empty?

      lengths = Histogram.new
      @pauses.each { |start, finish| lengths.record(finish - start) }
      { pauses: lengths.count, pause_p99_ms: lengths.percentile(0.99), pause_max_ms: lengths.max / 1e6,
        share_10ms: worst_share(10_000_000), share_100ms: worst_share(100_000_000) }
    end

    private

    # Some worst window opens as a pause starts: any other can slide to such a place and lose nothing.
    def worst_share(window_ns)
      beyond = 0 # the first pause that starts after the window
      begun_ns = 0 # the whole length of those that start within it
      @pauses.map do |start, finish|
        close = start + window_ns
        while beyond < @pauses.size && @pauses[beyond].first < close
          begun_ns += @pauses[beyond].last - @pauses[beyond].first
          beyond += 1
        end
        paused_ns = begun_ns - [@pauses[beyond - 1].last - close, 0].max
        begun_ns -= finish - start
        paused_ns
      end.max.fdiv(window_ns)
    end
  end
end
