# frozen_string_literal: true

require_relative "bound"

module Cliffs
  # Judges one workload. Whatever looks bad is run again before it is believed.
  class Trial
    # The other sizes, as multiples of the one asked for.
    SMALL = 0.25
    LARGE = 3

    # One bound at one size. `pair` is the runs that decide it, and `suspected` says that the first was out of bounds.
    Reading = Data.define(:bound, :size, :pair, :suspected) do
      def share = bound.share(pair)

      def exceeded? = bound.exceeded?(pair)

      def ratio(key = bound.key) = pair.last[key].fdiv(pair.first[key])
    end

    # `failure` is why tally could not run the workload, and `unjudged` why the default could not.
    attr_reader :plan, :runner, :size, :readings, :failure, :unjudged, :failed_size

    def initialize(plan, runner, size)
      @plan = plan
      @runner = runner
      @size = size
      @readings = []
      catch(:failed) { measure }
    end

    def cliff? = !failure.nil? || readings.any?(&:exceeded?)

    # Out of bounds at first, but not when run again.
    def doubtful? = !cliff? && readings.any?(&:suspected)

    def badness = failure ? Float::INFINITY : readings.map(&:share).max || 0

    def worst_size = failed_size || readings.max_by(&:share).size

    def reading(bound, at = size) = readings.find { |reading| reading.bound == bound && reading.size == at }

    private

    def measure
      judge(:paired, size * SMALL, CPU)
      judge(:paired, size, CPU)
      judge(:plain, size, MEMORY, LONGEST_STEP)
      judge(:paired, size * LARGE, CPU) if size <= 1 && !cliff? && steep?
    end

    # A cost that is quadratic can still be within bounds. It shows sooner in GC time than in the whole process's.
    # Growth is steep when it is half again as fast as both the size's and the default's, and is more than noise.
    def steep?
      small, full = [size * SMALL, size].map { |at| reading(CPU, at).pair.map { |run| run[:gc_s] + 0.005 } }
      expected = [1 / SMALL, full.first / small.first].max
      full.last / small.last > 1.5 * expected && full.last > full.first / 2
    end

    # The bounds share their runs, and each takes as many as it needs.
    def judge(method, at, *bounds)
      pairs = [run(method, at)]
      bounds.select { |bound| bound.share(pairs.first) }.each do |bound|
        seen = pairs.take(1)
        seen << (pairs[seen.size] ||= run(method, at)) until bound.decided?(seen)
        readings << Reading.new(bound, at, bound.deciding(seen), bound.exceeded?(seen.first))
      end
    end

    # A wrong answer or a crash is no noise, and a run that passes a limit is too costly to repeat.
    def run(method, at)
      pair = runner.public_send(method, at)
      default, tally = pair.map { |run| run[:error] }
      return pair unless default || tally

      default ? @unjudged = default : @failure = tally
      @failed_size = at
      throw :failed
    end
  end
end
