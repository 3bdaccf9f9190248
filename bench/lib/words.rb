# frozen_string_literal: true

# Repeatable filler text: the same seed always gives the same words.
module Words
  LIST = %w[amber basket copper dune ember fjord granite harbour island juniper kettle lantern meadow nickel orchard
            pebble quarry ribbon saddle timber umber velvet willow yarrow zephyr anchor bramble cinder delta].freeze

  def self.word(seed) = LIST[seed % LIST.size]

  def self.sentence(seed, length) = Array.new(length) { |i| word((seed * (i + 3)) + (i * i)) }.join(" ")
end
