# frozen_string_literal: true

module Program
  # Finds what a feature costs by switching it on and off within one process. Neighbouring blocks of steps share
  # the machine's mood, so their ratio shows differences far smaller than those between two runs.
  class Toggle
    ROUNDS = 40
    BLOCKS_PER_RUN = 100
    ORDER = [true, false, false, true].freeze

    def initialize(feature, steps)
      @switch = { "timing" => method(:timing), "logging" => method(:logging) }.fetch(feature)
      @steps = steps
    end

    # The extra wall time in percent, and twice its standard error.
    def measure(count, &step)
      rounds = Array.new(ROUNDS) { round([count / BLOCKS_PER_RUN, 1].max, &step) }
      off = rounds.sum(&:last) / ROUNDS
      extras = rounds.map { |with, without| 100 * (with - without) / off }
      mean = extras.sum / ROUNDS
      variance = extras.sum { |extra| (extra - mean)**2 } / (ROUNDS - 1)
      { overhead_percent: mean, error_percent: 2 * Math.sqrt(variance / ROUNDS) }
    end

    private

    def round(block, &step)
      seconds = Hash.new(0)
      ORDER.each do |on|
        @switch.call(on)
        seconds[on] += Program.seconds { block.times { @steps.take(&step) } }
      end
      seconds.values_at(true, false)
    end

    def timing(on)
      GC.measure_total_time = on
    end

    def logging(on)
      on ? GC::Profiler.enable : GC::Profiler.disable
      GC.config(tally_log: (Program.text(:log) if on)) if defined?(GC::Tally)
    end
  end
end
