# frozen_string_literal: true

require_relative "dice"

module Cliffs
  # What an activity can make and where it can keep it, with how often each is chosen and roughly what it costs.
  # The costs are the default collector's. They only decide how many steps a workload takes, so they need not be exact.
  module Catalogue
    # One item takes `ns`, and `ns_per_byte` for each of its `bytes`. No more than `most_alive` are alive at once.
    Item = Data.define(:weight, :bytes, :ns, :ns_per_byte, :most_alive, :traits) do
      def initialize(most_alive: Float::INFINITY, traits: [], **) = super
    end

    ITEMS = {
      object: Item.new(weight: 5, bytes: 40..40, ns: 110, ns_per_byte: 0),
      string: Item.new(weight: 4, bytes: 16..(2 * KB), ns: 200, ns_per_byte: 0.5),
      buffer: Item.new(weight: 4, bytes: (2 * KB)..MB, ns: 400, ns_per_byte: 0.3),
      huge_buffer: Item.new(weight: 3, bytes: MB..(64 * MB), ns: 0, ns_per_byte: 0.45),
      document: Item.new(weight: 5, bytes: 400..(256 * KB), ns: 100, ns_per_byte: 2),
      numbers: Item.new(weight: 1, bytes: 16..(16 * MB), ns: 150, ns_per_byte: 0.4),
      hash_copy: Item.new(weight: 0.5, bytes: 160..MB, ns: 250, ns_per_byte: 0.3),
      set_copy: Item.new(weight: 0.5, bytes: 160..MB, ns: 400, ns_per_byte: 0.3),
      closure: Item.new(weight: 0.5, bytes: 160..160, ns: 400, ns_per_byte: 0),
      finalized: Item.new(weight: 0.5, bytes: 160..160, ns: 1200, ns_per_byte: 0),
      # Each holds a suspended fiber, whose stack takes two of the 65,530 mappings that Linux allows.
      enumerator: Item.new(weight: 2, bytes: (16 * KB)..(16 * KB), ns: 12_000, ns_per_byte: 0, most_alive: 2000),
      io_buffer: Item.new(weight: 1, bytes: 256..(4 * MB), ns: 500, ns_per_byte: 0.5, traits: [:outside_memory]),
      blob: Item.new(weight: 1, bytes: 256..(4 * MB), ns: 200, ns_per_byte: 0.5, traits: [:outside_memory]),
      reported_blob: Item.new(weight: 0.5, bytes: 256..(64 * MB), ns: 200, ns_per_byte: 0.4)
    }.freeze

    # Storing one item and taking it out again takes `ns`. A `keyed` container can give up any item, and the others
    # only their oldest and their newest.
    Container = Data.define(:weight, :operations, :keyed, :ns, :traits) do
      def initialize(traits: [], **) = super
    end

    CONTAINERS = {
      array: Container.new(weight: 5, keyed: false, ns: 60,
                           operations: { push: 1, concat: 2, unshift: 1, splice: 1, replace: 0.5, plus: 0.5 }),
      slots: Container.new(weight: 2, keyed: true, ns: 60, operations: { store: 1 }),
      hash: Container.new(weight: 5, keyed: true, ns: 200, operations: { store: 3, merge!: 1.5, replace: 0.5 }),
      set: Container.new(weight: 3, keyed: false, ns: 250, operations: { add: 2, merge: 1 }),
      queue: Container.new(weight: 1.5, keyed: false, ns: 100, operations: { push: 1 }),
      list: Container.new(weight: 0.5, keyed: false, ns: 120, operations: { link: 1 }),
      ivars: Container.new(weight: 1.5, keyed: true, ns: 200, operations: { object: 2, struct: 1, string: 1 }),
      weak_map: Container.new(weight: 2, keyed: true, ns: 900, operations: { values: 2, keys: 1 },
                              traits: [:weak_maps]),
      foreign_table: Container.new(weight: 1.5, keyed: true, ns: 100, operations: { protected: 2, unprotected: 1 })
    }.freeze

    # These operations copy the whole container at every step, for this many nanoseconds an entry.
    COPYING_NS = { %i[array replace] => 6, %i[array plus] => 6, %i[hash replace] => 50 }.freeze

    # How long an item is kept:
    #   instant  it is never stored
    #   brief    it is stored, and deleted at once
    #   window   until it is the oldest of a fixed number
    #   random   until another replaces it, at random
    #   rounds   until the container is full, and is dropped whole
    #   forever  to the end
    LIFETIMES = { instant: 2, brief: 2, window: 3, random: 1, rounds: 1, forever: 3 }.freeze
  end
end
