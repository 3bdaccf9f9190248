# frozen_string_literal: true

require_relative "support/tally_test"
require_relative "support/deep_calls"

# Ruby raises SystemStackError from its fault handler, across whatever frames are on the stack. Wherever in the
# collector that happens, the collector must go on working.
class OverflowTest < TallyTest
  # More than any call needs, with the margin that the collector keeps.
  ROOM = 96 * 1024
  # The stack's alignment, so that the overflow lands in every frame that is the deepest so far.
  FINE_STEP = 16
  STACKS = { fiber: ->(&work) { Fiber.new(&work).resume }, thread: ->(&work) { Thread.new(&work).value } }.freeze
  # Each group, and the step between depths at which a call succeeds.
  GROUPS = { Counters: 2048, Readings: 2048, Profiler: 2048, Extensions: 2048, Registrations: 256, Collections: 8192,
             Compactions: 16_384, Verifications: 32_768, Allocations: 128, Mallocs: 128, Barriers: 256,
             Surveys: 32_768 }.freeze
  LIBC = { LD_PRELOAD: $LOAD_PATH.resolve_feature_path("probing_malloc").last }.freeze

  # Its module functions.
  def calls(group) = DeepCalls.const_get(group).then { |owner| [owner].product(owner.private_instance_methods.sort) }

  def stack_floor = Fixture.stack_address.then { |here| mappings.find { |mapping| mapping.cover?(here) }.begin }

  # Calls the method with ever more stack left, from almost none.
  def sweep(owner, name, step)
    needs_overflow_recovery
    here = Fixture.stack_address
    # This binds symbols and fills call caches, which Ruby leaves damaged if it overflows while it extends one.
    assert_nil Fixture.call_at(here - 8192, owner, name)
    floor = stack_floor
    left = 256
    errors = []
    while left < ROOM
      errors << Fixture.call_at(floor + left, owner, name)
      left += errors.last ? FINE_STEP : step
    end
    assert_nil errors.last, "#{name} needs more than #{ROOM} bytes"
    assert_equal [SystemStackError], errors.compact.map(&:class).uniq, name
  end

  def assert_collector_works
    GC.enable
    assert_predicate rise(-> { GC.count }) { churn(1_000_000) }, :positive?
    assert_operator finalized_of(100), :>, 90
    GC.verify_internal_consistency
    assert_stat GC.stat
    assert ballast_intact?(@heap)
  end

  # The default collector allocates under the VM's lock, and hangs or aborts if the overflow lands there.
  GROUPS.to_a.product(STACKS.to_a).each do |(group, step), (stack, run)|
    scenario "#{group.downcase} overflow a #{stack}'s stack",
             portable: group == :Counters, env: LIBC, timeout: 30 do
      GC::Profiler.enable
      @heap = ballast(2000)
      calls(group).each { |owner, name| run.call { sweep(owner, name, step) } }
      assert_collector_works
      assert_equal 0, (DeepCalls::Barriers.children - [nil, [:child]]).size, "stored objects were freed"
    end
  end

  # What lies beyond may be mapped, and is often the VM's own stack.
  %i[Counters Readings Profiler Extensions].each do |group|
    scenario "#{group.downcase} do not step over the stack's guard page", env: LIBC, timeout: 30 do
      GC::Profiler.enable
      calls(group).each do |owner, name|
        holds = STACKS[:thread].call { Fixture.fence_holds?(stack_floor) { sweep(owner, name, GROUPS[group]) } }
        assert holds, "#{name} wrote beyond the guard page"
      end
    end
  end

  %i[Allocations Mallocs Surveys].each do |group|
    scenario "#{group.downcase} overflow the stack with the heap profile on",
             env: LIBC.merge(TALLY_PROFILE: "on", TALLY_PROFILE_PERIOD: "16K"), timeout: 60 do
      @heap = ballast(2000)
      calls(group).each { |owner, name| STACKS[:thread].call { sweep(owner, name, GROUPS[group]) } }
      assert_collector_works
    end
  end

  # Under any collector, the store that overflowed may be unrecorded. So it is overwritten while its object is in use.
  STACKS.each do |stack, run|
    scenario "stores are recorded after barriers have overflowed a #{stack}'s stack", env: LIBC, timeout: 30 do
      stores = DeepCalls::Barriers
      @heap = ballast(2000)
      calls(:Barriers).each do |owner, name|
        stores.ready_made = young = [:child]
        run.call { sweep(owner, name, 4096) }
        stores.ready_made = nil
        aside { stores::HOLDERS.each { |holder| holder[0] = [:child] } && stores::HUGE.map! { _1 && [:child] } }
        4.times { minor || churn }
        assert_equal 0, (stores.children - [nil, young]).size, "stored objects were freed"
      end
      assert_collector_works
    end
  end

  scenario "a weak map's first store overflows the stack", env: LIBC, timeout: 30 do
    @heap = ballast(2000)
    keys = Array.new(300) { Object.new }
    maps = Array.new(2000) { ObjectSpace::WeakMap.new.tap { |map| keys.each { |key| map[key] = key } } }
    settle
    young = [:child]
    turn = 0
    owner = Module.new { define_singleton_method(:store) { maps[(turn += 1) % maps.size][keys.first] = young } }
    STACKS[:thread].call { sweep(owner, :store, 4096) }
    assert_collector_works
    assert_empty maps.map { |map| map[keys.first] } - [keys.first, young]
  end

  scenario "every method of the collector is among the calls" do
    owners = [GC, *GC.constants.map { |name| GC.const_get(name) }.grep(Module)]
    called = []
    GC::Profiler.enable
    trace = TracePoint.new(:call, :c_call) { called |= [[_1.self, _1.callee_id]] if owners.include?(_1.self) }
    trace.enable { GROUPS.keys.flat_map { |group| calls(group) }.each { |owner, name| owner.public_send(name) } }
    assert_equal DeepCalls.constants.sort, [*GROUPS.keys, :Silence].sort
    assert_empty owners.flat_map { |owner| [owner].product(owner.singleton_methods) } - called
  end
end
