# frozen_string_literal: true

module Cliffs
  # How much worse than the default tally may be on one figure: the default's times `ratio`, plus `slack`.
  # A pair is one run under each collector, the default's first.
  class Bound
    attr_reader :key, :name, :unit

    def initialize(key, name, unit, ratio:, slack:)
      @key = key
      @name = name
      @unit = unit
      @ratio = ratio
      @slack = slack
    end

    # tally's figure as a share of what it is allowed. Above 1 is out of bounds. Nil if the runs lack this figure.
    def share(pair)
      default, tally = pair.map { |run| run[key] }
      tally / ((default * @ratio) + @slack) if default && tally
    end

    def exceeded?(pair) = share(pair) > 1

    # Whether the pairs so far are enough. A bad first one needs two of three to agree.
    def decided?(pairs) = !exceeded?(pairs.first) || pairs.size >= 3 || (pairs.size == 2 && exceeded?(pairs.last))

    # The pair to judge by: the median, or the better of the middle two.
    def deciding(pairs) = middle(pairs.sort_by { |pair| share(pair) })

    private

    def middle(sorted) = sorted[(sorted.size - 1) / 2]
  end

  # For a figure that one bad moment of the machine's can double. tally's best of five runs is judged against the
  # default's median.
  class NoisyBound < Bound
    def decided?(pairs) = pairs.size >= 5 || !exceeded?(deciding(pairs))

    def deciding(pairs)
      default, tally = pairs.transpose.map { |runs| runs.sort_by { |run| run[key] } }
      [middle(default), tally.first]
    end
  end

  CPU = Bound.new(:cpu_s, "CPU", "s", ratio: 1.1, slack: 0.1)
  MEMORY = Bound.new(:peak_mb, "peak", "MB", ratio: 1.15, slack: 10)
  LONGEST_STEP = NoisyBound.new(:longest_ms, "longest step", "ms", ratio: 1.15, slack: 10)
  BOUNDS = [CPU, MEMORY, LONGEST_STEP].freeze
end
