# frozen_string_literal: true

require_relative "program"

# A live heap of a given size, made of 400-byte records of three objects each, with a way to churn it.
class Records
  BYTES = 400
  FAN_OUT = 64
  PADDING = ("." * 240).freeze

  Record = Struct.new(:key, :version, :body) do
    def self.build(key, version) = new(key, version, ["#{key} #{PADDING}", version])
  end

  # Arrays of FAN_OUT slots each, with records at the leaves.
  class Tree
    def initialize(count)
      @span = 1
      @span *= FAN_OUT while @span * FAN_OUT < count
      @root = []
    end

    def [](key) = leaf(key)[key % FAN_OUT]

    def []=(key, record)
      leaf(key)[key % FAN_OUT] = record
    end

    private

    def leaf(key)
      node = @root
      span = @span
      while span > 1
        node = (node[key / span % FAN_OUT] ||= Array.new(FAN_OUT))
        span /= FAN_OUT
      end
      node
    end
  end

  attr_reader :count, :store

  def initialize(megabytes, shape = "tree")
    @count = Program.scaled(megabytes * (2**20) / BYTES)
    @store = { "array" => [], "hash" => {}, "tree" => Tree.new(@count) }.fetch(shape)
    @count.times { |key| @store[key] = Record.build(key, 0) }
    @random = Random.new(1)
    @writes = 0
  end

  # Replaces records at random. Each replacement also makes a few objects that die at once.
  def churn(replacements)
    replacements.times do
      key = @random.rand(@count)
      record = @store[key]
      Program.check("record", "#{record.body[0][0, 12].to_i}/#{record.body[1]}", "#{key}/#{record.version}")
      @store[key] = Record.build(key, record.version + 1)
    end
    @writes += replacements
  end

  def check
    Program.check("versions", @count.times.sum { |key| @store[key].version }, @writes)
  end
end
