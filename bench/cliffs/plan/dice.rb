# frozen_string_literal: true

module Cliffs
  KB = 1 << 10
  MB = 1 << 20

  # Makes a workload's choices. Each has a name, and depends on nothing but that name and the seed. So one choice can
  # be set from the command line, or a new one added, without disturbing the others.
  class Dice
    class BadSetting < StandardError; end

    # Every choice made so far, by name.
    attr_reader :choices

    # `settings` maps names to the text of values that replace the seed's own.
    def initialize(seed, settings, prefix: "", choices: {})
      @seed = seed
      @settings = settings
      @prefix = prefix
      @choices = choices
    end

    # Dice for a second set of the same choices.
    def under(prefix) = Dice.new(@seed, @settings, prefix:, choices:)

    # One of the keys of `weights`, each as likely as its value.
    def pick(name, weights)
      choose(name, weights.keys.join(", ")) do |random, setting|
        next weights.keys.find { |value| value.to_s == setting } if setting

        point = random.rand * weights.values.sum
        weights.find { |_, weight| (point -= weight).negative? }.first
      end
    end

    # An Integer in the range. Every doubling is as likely as any other.
    def between(name, range)
      choose(name, "a whole number from #{range.min} to #{range.max}") do |random, setting|
        next Integer(setting, exception: false).then { |value| value if range.cover?(value) } if setting

        Math.exp(random.rand(Math.log(range.min)..Math.log(range.max))).round
      end
    end

    private

    def choose(name, expected)
      name = "#{@prefix}#{name}"
      random = Random.new("#{@seed} #{name}".unpack1("H*").hex)
      choices[name] = yield(random, @settings[name]) ||
                      raise(BadSetting, "seed #{@seed}: #{name} is #{expected}, not #{@settings[name]}")
    end
  end
end
