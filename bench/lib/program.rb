# frozen_string_literal: true

require_relative "program/histogram"
require_relative "program/memory"
require_relative "program/meter"
require_relative "program/pauses"
require_relative "program/steps"
require_relative "program/toggle"

# What every measured program shares. A program takes NAME=VALUE arguments, checks its own answers,
# and prints its figures as one line of JSON.
module Program
  class WrongAnswer < StandardError; end

  ARGUMENTS = ARGV.to_h do |argument|
    abort "#{$PROGRAM_NAME}: expected NAME=VALUE, such as size=0.1, not #{argument}" unless argument.include?("=")
    argument.split("=", 2)
  end.freeze

  class << self
    def text(name, default = nil) = ARGUMENTS.fetch(name.to_s, default)

    def number(name, default = nil) = text(name)&.then { |value| Float(value) } || default

    # The argument `size` scales a program's heap and its number of steps alike.
    def scaled(count) = [(count * number(:size, 1)).round, 1].max

    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

    def seconds
      start = now
      yield
      (now - start) / 1e9
    end

    def check(what, actual, expected = true) # rubocop:disable Style/OptionalBooleanParameter
      raise WrongAnswer, "#{what}: expected #{expected.inspect}, got #{actual.inspect}" unless actual == expected
    end

    # Times `count` steps (scaled), after `warmup` untimed ones. The block takes the step's number and returns an
    # Integer that depends on its results; those are folded into `answer`, which must not depend on the collector.
    #
    # These arguments change what is measured:
    #   majors=N cap=SECONDS  run until N majors have finished, or the time is up
    #   seconds=N             run for that long
    #   toggle=FEATURE        switch a feature on and off between blocks of steps; see Toggle
    #   footprint=1           take no timed step, and give the RSS of the live data
    #   timeline=1            give the worst shares of time that any collector's pauses took; see Timeline
    def measure(count, warmup: 0, &step)
      first = warmup.zero? ? 0 : scaled(warmup)
      first.times(&step)
      steps = Steps.new(first)
      return steps.through_majors(number(:majors), number(:cap, 60), &step) if text(:majors)
      return steps.for_seconds(number(:seconds), &step) if text(:seconds)
      return Toggle.new(text(:toggle), steps).measure(&step) if text(:toggle)
      return { live_mb: Memory.footprint } if text(:footprint)

      steps.times(scaled(count), &step)
    end

    def report(figures)
      require "json"
      yjit = defined?(RubyVM::YJIT.enabled?) ? RubyVM::YJIT.enabled? : false
      puts JSON.generate({ collector: GC.config[:implementation], yjit:, **figures })
      $stdout.flush
    end
  end
end

require_relative "program/timeline" if Program.text(:timeline)
