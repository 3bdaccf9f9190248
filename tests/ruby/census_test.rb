# frozen_string_literal: true

require_relative "support/tally_test"

# GC::Tally.census and GC::Tally.why, which need no profile.
class CensusTest < TallyTest
  Order = Struct.new(:note)
  STORE = {} # rubocop:disable Style/MutableConstant -- The tests fill it.

  def why(object) = GC::Tally.why(object)

  scenario "a census counts what is alive, with its buffers" do
    require "objspace"
    note = Class.new(String).then { |anonymous| CensusTest.const_set(:Note, anonymous) }
    aside { STORE[:orders] = Array.new(1000) { Order.new(note.new("x") << ("y" * 5000)) }.first(300).map(&:itself) }
    census = GC::Tally.census
    assert_equal({ count: 300, bytes: ObjectSpace.memsize_of_all(Order) }, census["CensusTest::Order"])
    assert_equal({ count: 300, bytes: ObjectSpace.memsize_of_all(note) }, census["CensusTest::Note"])
    assert_equal(census.values.map { _1[:bytes] }.sort.reverse, census.values.map { _1[:bytes] })
  end

  scenario "a path starts at a name that the program uses" do
    STORE[:orders] = [order = Order.new]
    assert_equal "CensusTest::STORE → Hash → Array → CensusTest::Order", why(order)
    Order.instance_variable_set(:@spare, spare = Object.new)
    assert_equal "CensusTest::Order.@spare → Object", why(spare)
    Thread.current[:seen] = [seen = Class.new(Order).new]
    assert_equal "Thread.current[:seen] → Array → (anonymous CensusTest::Order)", why(seen)
    $census = [global = Object.new] # rubocop:disable Style/GlobalVars
    assert_equal "$census → Array → Object", why(global)
  end

  scenario "a weak edge holds nothing, and a stack is the last resort" do
    (STORE[:weak] = ObjectSpace::WeakMap.new)[1] = local = Order.new
    assert_match(/\A\((a thread or fiber|Ruby or an extension)\) → .*Order\z/, why(local))
    assert_nil why(1)
  end

  scenario "a long path is shortened" do
    STORE[:list] = (1..100_000).inject(last = Order.new) { |rest, _| [rest] }
    assert_match(/\ACensusTest::STORE → Hash( → Array){5,12} → … → CensusTest::Order\z/, why(last))
  end
end
