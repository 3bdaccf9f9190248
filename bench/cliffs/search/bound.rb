# frozen_string_literal: true

module Cliffs
  # How much worse than the default tally may be on one figure: the default's times `ratio`, plus `slack`.
  Bound = Data.define(:key, :name, :unit, :ratio, :slack) do
    # tally's figure as a share of what it is allowed, from a pair of runs. Above 1 is out of bounds.
    # Nil if the runs do not have this figure.
    def share(pair)
      default, tally = pair.map { |run| run[key] }
      tally / ((default * ratio) + slack) if default && tally
    end

    def exceeded?(pair) = (share(pair) || 0) > 1
  end

  CPU = Bound.new(:cpu_s, "CPU", "s", 1.1, 0.1)
  MEMORY = Bound.new(:peak_mb, "peak", "MB", 1.15, 10)
  LONGEST_STEP = Bound.new(:longest_ms, "longest step", "ms", 1.15, 10)
  BOUNDS = [CPU, MEMORY, LONGEST_STEP].freeze
end
