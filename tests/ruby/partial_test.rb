# frozen_string_literal: true

require_relative "support/tally_test"

# Partial majors, which leave the booted heap alone.
class PartialTest < TallyTest
  Holder = Struct.new(:held)

  def partials = GC::Tally.cycles.count { _1[:partial] }

  def churn_until_partial
    before = GC::Tally.cycles.last[:sequence]
    churn_until("a partial major") { GC::Tally.cycles(since: before).any? { _1[:partial] } }
  end

  scenario "they come by themselves once buffers die old beside a heap that does not" do
    heap = ballast(600_000)
    ring = Array.new(400)
    200_000.times do |step|
      ring[step % ring.size] = "x" * 100_000
      break if (step % 1000).zero? && partials >= 3
    end
    assert_operator partials, :>=, 3
    assert ballast_intact?(heap)
  end

  scenario "whatever is stored in veterans lives", env: { TALLY_TORTURE: "1,random,slices,poison" } do
    holders = [Holder.new, Object.new, +"text", Class.new, Set.new, {}, [], Thread::Queue.new]
    fiber = Fiber.new { |held| loop { held = Fiber.yield(held.dup) || held } }.tap { _1.resume("") }
    GC.compact
    4.times do |round|
      aside { store(holders, Array.new(holders.size) { "round #{round}" }.tap { churn(2000) }) }
      fiber.resume("round #{round}")
      churn_until_partial
      GC.verify_internal_consistency
      assert_equal ["round #{round}"], [*fetch(holders), fiber.resume].uniq
    end
  end

  # Once there has been a second Ractor, 4.0.5 drops a class's entries for its variables when it gains another.
  scenario "a veteran method keeps what it has cached of a class variable", env: { TALLY_TORTURE: "1,random,poison" } do
    Object.class_eval("class Shop; def self.price = @@price; end", __FILE__, __LINE__)
    leave_single_ractor_mode
    GC.compact
    GC.disable
    Shop.class_variable_set(:@@price, 42) # rubocop:disable Style/ClassVars
    assert_equal 42, Shop.price
    4.times { minor }
    Shop.class_variable_set(:@@stock, 7) # rubocop:disable Style/ClassVars
    GC.enable
    churn_until_partial
    GC.verify_internal_consistency
    assert_equal 42, Shop.price
  end

  scenario "GC.start is never one" do
    kept = ObjectSpace::WeakMap.new
    aside { (@veterans = Array.new(100) { kept[_1] = Object.new }) && GC.compact }
    @veterans = nil
    GC.start
    assert_equal [0, 0], [kept.values.size, partials]
  end

  def store((struct, object, text, klass, set, hash, array, queue), values)
    struct.held = values.pop
    [object, text, klass].each { _1.instance_variable_set(:@held, values.pop) }
    set.replace([values.pop])
    hash.update(held: values.pop)
    array.replace([values.pop])
    queue << values.pop
  end

  def fetch((struct, object, text, klass, set, hash, array, queue))
    variables = [object, text, klass].map { _1.instance_variable_get(:@held) }
    [struct.held, *variables, *set, *hash.values, *array, queue.pop]
  end
end
