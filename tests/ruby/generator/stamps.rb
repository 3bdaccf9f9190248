# frozen_string_literal: true

# Every node carries a stamp: an object of some leaf or immutable type that can be made again from the node's id.
module Stamps
  Point = Data.define(:x, :y)
  TYPES = %i[short long heap shared interned symbol bignum huge float rational complex range point time regexp].freeze

  class << self
    def for(id) = public_send(TYPES[id % TYPES.size], id)

    def short(id) = "s#{id}"
    def long(id) = "#{id} " * (id % 97)
    def heap(id) = "h#{id}".ljust(700 + (id % 900), ".")
    def shared(id) = id.to_s.rjust(800, "-")[100..]
    def interned(id) = -"interned #{id}"
    def symbol(id) = :"symbol_#{id}"
    def bignum(id) = (1 << 70) + id
    def huge(id) = (1 << 9000) + id
    def float(id) = 1e300 * (id + 1)
    def rational(id) = Rational(bignum(id), 3)
    def complex(id) = Complex(bignum(id), float(id))
    def range(id) = short(id)..heap(id)
    def point(id) = Point.new(short(id), [float(id)])
    def time(id) = Time.at(id, bignum(id), :nsec).utc
    def regexp(id) = Regexp.new("node (?<id>#{id})")
  end
end
