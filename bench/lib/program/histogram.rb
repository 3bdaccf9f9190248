# frozen_string_literal: true

module Program
  # Counts durations in buckets 1% wide. Recording allocates nothing, and the size is fixed,
  # so a long run leaves no trace in the heap that it measures.
  class Histogram
    BUCKETS_PER_E = 100
    BUCKETS = 30 * BUCKETS_PER_E # e**30 ns is three hours

    attr_reader :count, :max

    def initialize
      @buckets = Array.new(BUCKETS, 0)
      @count = 0
      @max = 0
    end

    def record(nanoseconds)
      @buckets[(Math.log(nanoseconds + 1) * BUCKETS_PER_E).to_i] += 1
      @count += 1
      @max = nanoseconds if nanoseconds > @max
    end

    # The upper edge of the bucket that holds the given fraction of the durations, in milliseconds.
    def percentile(fraction)
      rank = (fraction * @count).ceil
      index = @buckets.index { |count| (rank -= count) <= 0 }
      [Math.exp((index + 1.0) / BUCKETS_PER_E), @max].min / 1e6
    end

    # `curve` holds [nines, milliseconds] pairs: 2 nines is p99.
    def figures
      nines = 0.25.step(Math.log10(@count), 0.25).map { |n| [n, percentile(1 - (10**-n))] }
      { steps: @count, p50_ms: percentile(0.5), p99_ms: percentile(0.99), p999_ms: percentile(0.999),
        max_ms: @max / 1e6, curve: nines << [Math.log10(@count), @max / 1e6] }
    end
  end
end
