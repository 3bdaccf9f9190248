# frozen_string_literal: true

# A hash of 1.5 million structs, read and replaced at random. One step is 100 reads and 100 replacements.
require_relative "../lib/program"

PADDING = ("." * 90).freeze
Entry = Struct.new(:key, :version, :body, :tags) do
  def self.build(key, version) = new(key, version, "#{key}:#{version}:#{PADDING}", ["tag #{key & 1023}", version])

  def sound?(expected) = key == expected && tags[1] == version && body.to_i == key
end

size = Program.scaled(1_500_000)
cache = {}
size.times { |key| cache[key] = Entry.build(key, 0) }
random = Random.new(1)
writes = 0

figures = Program.measure(16_000) do
  100.times do
    key = random.rand(size)
    entry = cache[key]
    Program.check("entry", entry.sound?(key))
    cache[key] = Entry.build(key, entry.version + 1)
  end
  writes += 100
end
Program.check("versions", cache.sum { |_, entry| entry.version }, writes)
(0...size).step(16) { |key| Program.check("entry", cache[key], Entry.build(key, cache[key].version)) }
Program.report(figures)
