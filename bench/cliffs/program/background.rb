# frozen_string_literal: true

require "foreign"

module Cliffs
  # What a process already holds, or has been through, when its activities start.
  class Background
    # The booted heap is arrays of this many pairs of objects.
    PAIRS = 500

    def initialize(plan)
      @plan = plan
      miscount
      @heap = Array.new(Program.scaled(plan.heap_objects) / (2 * PAIRS)) { Array.new(PAIRS) { |n| [n.to_s] } }
      park
      fragment if plan.malloc == :fragmented_malloc
    end

    def drop_heap = @heap = []

    def check
      Program.check("booted heap", @heap.each_with_index.all? { |pairs, n| pairs[n % PAIRS] == [(n % PAIRS).to_s] })
      Program.check("fragments", @fragments.compact.all? { |text| text.end_with?("f") }) if @fragments
      @wake.close
      @parked.each_with_index do |parked, n|
        Program.check("parked stack", parked.is_a?(Fiber) ? parked.resume : parked.value, n.to_s)
      end
    end

    private

    def miscount
      sign = { overcounted_malloc: 1, undercounted_malloc: -1 }[@plan.malloc]
      Foreign.miscount(sign * Program.scaled(@plan.malloc_bytes)) if sign
    end

    def park
      @wake = Queue.new
      @parked = Array.new(@plan.parked == :none ? 0 : Program.scaled(@plan.parked_count)) do |n|
        next Thread.new { descend(n.to_s) { @wake.pop } } if @plan.parked == :parked_threads

        Fiber.new { descend(n.to_s) { Fiber.yield } }.tap(&:resume)
      end
      Thread.pass until @plan.parked != :parked_threads || @wake.num_waiting == @parked.size
    end

    # Calls the block from deep in both of Ruby's stacks, and returns `held`, which only those stacks keep alive.
    def descend(held, depth = @plan.parked_depth, &wait)
      depth.zero? ? wait.call : catch { descend(held, depth - 1, &wait) }
      held
    end

    # Leaves every other block of malloc's heap free. A larger size adds no more, to stay within the limit on memory.
    def fragment
      count = [Program.scaled(@plan.malloc_bytes), @plan.malloc_bytes].min / @plan.fragment_bytes
      @fragments = Array.new(count) { "f" * @plan.fragment_bytes }
      (1...count).step(2) { |n| @fragments[n] = nil }
    end
  end
end
