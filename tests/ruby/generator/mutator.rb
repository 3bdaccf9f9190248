# frozen_string_literal: true

require_relative "graph"

# Random changes to a Graph. These are safe in any thread or Ractor that owns the graph.
class Mutator
  # Each change appears as often as its weight.
  CHANGES = { insert: 12, replace: 3, link: 4, move: 6, cut: 1, inspect_slot: 3, permute: 3, fill: 1, litter: 3 }
            .flat_map { |change, weight| [change] * weight }.freeze
  MAX_NODES = 2500

  attr_reader :graph

  def initialize(seed, kinds)
    @random = Random.new(seed)
    @graph = Graph.new(@random, kinds)
  end

  def run(steps)
    steps.times { send(CHANGES.sample(random: @random), graph.wander) }
    self
  end

  # Checks the graph, and thins it if it has grown too large.
  def audit
    places = graph.audit
    places.each_value { |place| cut(place) if @random.rand(3).zero? } if places.size > MAX_NODES
    places
  end

  def add_huge
    place = graph.create(Kinds::HUGE.sample(random: @random))
    graph.write(graph.root, graph.any_slot(graph.root), place)
    300.times { graph.write(place, graph.any_slot(place), graph.create) }
  end

  private

  def insert(place)
    slot = graph.any_slot(place)
    fresh = graph.create
    graph.write(fresh, graph.any_slot(fresh), graph.read(place, slot))
    graph.write(place, slot, fresh)
  end

  def replace(place) = graph.write(place, graph.any_slot(place), graph.create)
  def link(place) = graph.write(place, graph.any_slot(place), graph.wander)
  def inspect_slot(place) = graph.read(place, graph.any_slot(place))
  def cut(place) = graph.used_slot(place)&.then { |slot| graph.write(place, slot, nil) }
  def fill(place) = [place.node.kind.width - 1, 30].min.times { insert(place) }
  def litter(_place) = @random.rand(300).times { |i| i.even? ? "x" * (i * 3) : Array.new(i % 50) }

  # Leaves the only reference in an object that the marker may already have passed.
  def move(place)
    slot = graph.used_slot(place) or return
    destination = graph.wander
    cargo = graph.read(place, slot)
    graph.write(place, slot, nil)
    graph.write(destination, graph.any_slot(destination), cargo)
  end

  # Rearranges an array with methods that use no barrier, or a bulk one. The stamp goes back to the front.
  def permute(place)
    return unless place.node.kind.is_a?(Kinds::List) && !place.equal?(graph.root)

    array = place.object
    stamp = array.shift
    new_index = rearrange(array, @random.rand(array.size))
    array.unshift(stamp)
    place.node.edges = place.node.edges.transform_keys { |slot| (new_index.call(slot - 1) % (array.size - 1)) + 1 }
  end

  def rearrange(array, count)
    case @random.rand(5)
    when 0 then return array.reverse! && ->(index) { -1 - index }
    when 1 then array.rotate!(count)
    when 2 then array.concat(array.shift(count))
    when 3 then array[0..] = array.rotate(count)
    else array.sort_by!.with_index { |_, index| (index - count) % array.size }
    end
    ->(index) { index - count }
  end
end
