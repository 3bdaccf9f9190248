# frozen_string_literal: true

require "set" # rubocop:disable Lint/RedundantRequireStatement -- 3.4 would autoload it in several Ractors at once.

# What Ractors pass to each other: values that can be made again from a number, and compared.
module Parcels
  Pair = Struct.new(:left, :right)
  Record = Data.define(:name, :members)
  TYPES = %i[set time struct record table list].freeze
  # An id also says what Ruby can do with its parcel. It moves no Set or Time, 4.0 copies no Set that has unshareable
  # members, and 3.4 damages an array, a hash or a Struct that it moves, under any collector.
  USES = %i[share copy move].freeze

  class << self
    def any_id(random, use) = (random.rand(1 << 20) * USES.size) + USES.index(use)
    def use(id) = USES[id % USES.size]
    def for(id) = use(id) == :move ? movable(id) : public_send(TYPES[id / USES.size % TYPES.size], id)
    def intact?(parcel, id) = parcel == self.for(id)

    def list(id) = Array.new(id % 200) { |i| ["#{id} #{i}"] }
    def set(id) = Set.new(use(id) == :share ? list(id) : id..(id + 50))
    def time(id) = Time.at((1 << 40) + id, 1r / 3, in: "+01:00")
    def struct(id) = Pair.new(set(id), time(id))
    def record(id) = Record.new("record #{id}", set(id))
    def table(id) = { "time" => time(id), id => set(id) }
    def movable(id) = RUBY_VERSION < "4" ? id.to_s.ljust(2000) : Pair.new(list(id), { id => id.to_s })

    # A proc that any Ractor may call, and that returns the parcel.
    def closure(id)
      value = Ractor.make_shareable(self.for(id))
      return Ractor.make_shareable(id.even? ? -> { value } : proc { value }) unless Ractor.respond_to?(:shareable_proc)

      id.even? ? Ractor.shareable_lambda { value } : Ractor.shareable_proc { value }
    end
  end
end
