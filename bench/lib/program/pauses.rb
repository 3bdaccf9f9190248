# frozen_string_literal: true

module Program
  # tally's own pauses since this object was made, by kind. Other collectors give no figures.
  class Pauses
    GROUPS = { marking: %i[minor slice], minor: %i[minor], sweep: %i[sweep], full: %i[full] }.freeze

    def initialize
      @before = read
    end

    def figures
      read.each_with_object({}) do |(group, buckets), figures|
        counts = buckets.map { |bound, count| [bound, count - @before[group][bound]] }.sort
        figures[:"#{group}_pauses"] = total = counts.sum(&:last)
        next if total.zero?

        rank = (total * 0.99).ceil
        figures[:"#{group}_p99_ms"] = counts.find { |_, count| (rank -= count) <= 0 }.first / 1e6
      end
    end

    private

    # For each group, the number of pauses under each bucket's upper bound and above the one before.
    def read
      return {} unless defined?(GC::Tally)

      kinds = GC::Tally.pauses.fetch(:kinds)
      GROUPS.transform_values do |names|
        names.each_with_object(Hash.new(0)) do |name, counts|
          [[0, 0], *kinds.fetch(name).fetch(:buckets)].each_cons(2) do |(_, below), (bound, count)|
            counts[bound] += count - below
          end
        end
      end
    end
  end
end
