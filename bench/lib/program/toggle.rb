# frozen_string_literal: true

module Program
  # Finds what a feature costs by switching it on and off within one process. Neighbouring blocks of steps share
  # the machine's mood, so their difference shows costs far smaller than two runs can.
  class Toggle
    PAIRS = 200
    # A whole number of every workload's cycle of inputs.
    BLOCK = 24

    def initialize(feature, steps)
      @switch = { "timing" => method(:timing), "logging" => method(:logging) }.fetch(feature)
      @steps = steps
      @random = Random.new(1)
    end

    # The extra wall time in percent, and twice its standard error.
    def measure(&)
      pairs = Array.new([Program.scaled(PAIRS), 2].max) { pair(&) }
      off = pairs.sum(&:last) / pairs.size
      extras = pairs.map { |with, without| 100 * (with - without) / off }
      mean = extras.sum / extras.size
      variance = extras.sum { |extra| (extra - mean)**2 } / (extras.size - 1)
      { overhead_percent: mean, error_percent: 2 * Math.sqrt(variance / extras.size) }
    end

    private

    # In random order, or the rhythm of collections could fall in with the switch.
    def pair(&)
      seconds = [true, false].shuffle(random: @random).to_h do |on|
        @switch.call(on)
        [on, Program.seconds { BLOCK.times { @steps.take(&) } }]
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
