# frozen_string_literal: true

require "set" # rubocop:disable Lint/RedundantRequireStatement -- 3.4 would autoload it in several Ractors at once.
require_relative "support/tally_test"

# Ractors that share and copy objects. To look inside some types, Ruby takes its lock without joining a pause that
# another Ractor is starting, and then allocates. A second pause that started there would never end.
class SharingTest < TallyTest
  Row = Struct.new(:cells, :time)

  module Values
    module_function

    def cells = Array.new(150) { |i| [+"cell #{i}"] }
    def set = Set.new(cells)
    # Ruby 4.0 copies no Set that has unshareable members.
    def numbers = [cells, Set.new(1..150)]
    def struct = Row.new(Set[cells], Time.at(1))
    def times = Array.new(5) { |i| Time.at((1 << 70) + i, 1r / 3, in: "+01:00") }
  end

  module Ways
    module_function

    def frozen(value) = Ractor.make_shareable(value)
    def copied(value) = Ractor.make_shareable(value, copy: true)
    def sent(value) = Ractor.current.send(value) && Ractor.receive
  end

  def self.exchange(way, type, rounds)
    expected = Values.public_send(type).inspect
    last = nil
    rounds.times { last = Ways.public_send(way, Values.public_send(type)) }
    last.inspect == expected
  end

  scenario "no finalizer runs under Ruby's lock, and all do after the next allocations" do
    Ractor.new { sleep }
    log = []
    note = ->(_) { log << :finalized }
    kept = []
    aside { 100.times { ObjectSpace.define_finalizer(kept.push(Object.new).last, note) } }
    # Ruby holds its lock while it looks inside a Set, or on 3.4 a Time, and freezes what it finds there.
    zone = Class.new do
      def utc_to_local(time) = time
      define_method(:freeze) { (kept.clear && GC.start) || ((log << :frozen) && super()) }
    end
    Ractor.make_shareable(RUBY_VERSION < "4.0" ? Time.at(0, in: zone.new) : Set[zone.new])
    churn
    assert_equal %i[frozen finalized], log.uniq
    assert_operator log.size, :>, 90
  end

  { "on every core" => [], "on one core" => ONE_CORE }.each do |where, through|
    [%i[frozen set], %i[frozen struct], %i[frozen times], %i[copied numbers], %i[sent numbers]].each do |way, type|
      portable "three Ractors finish with their #{way} #{type} #{where}", through:, timeout: 60 do
        skip "4.1 can crash in such a copy, under the default collector too" if way == :copied && RUBY_VERSION >= "4.1"
        ractors = Array.new(3) { Ractor.new(way, type) { |*work| SharingTest.exchange(*work, 500) } }
        assert_equal([true] * 3, ractors.map { |ractor| ractor_value(ractor) })
      end
    end
  end
end
