# frozen_string_literal: true

require_relative "kinds"
require_relative "stamps"

# A graph of real objects beside a plain model of it, which holds only numbers. Real objects are reachable from the
# root alone, and are checked against the model whenever they are touched.
class Graph
  Mismatch = Class.new(StandardError)
  # The model of a node. `edges` maps a slot to an id; slot 0 holds the stamp.
  Node = Struct.new(:id, :kind, :edges)
  # A node with its real object.
  Place = Struct.new(:node, :object)

  attr_reader :root

  def initialize(random, kinds)
    @random = random
    @kinds = kinds
    @nodes = {}
    @last_id = 0
    @root = create(Kinds::List.new(48))
  end

  def create(kind = @kinds.sample(random: @random))
    node = @nodes[@last_id += 1] = Node.new(@last_id, kind, {})
    Place.new(node, kind.make).tap { |place| kind.set(place.object, 0, Stamps.for(node.id)) }
  end

  def any_slot(place) = @random.rand(1...place.node.kind.width)
  def used_slot(place) = place.node.edges.keys.sample(random: @random)

  # Where a random walk from the root ends.
  def wander
    @random.rand(14).times.reduce(root) { |place, _| (slot = used_slot(place)) ? read(place, slot) : place }
  end

  def read(place, slot)
    object = place.node.kind.get(place.object, slot)
    id = place.node.edges[slot]
    return check(@nodes.fetch(id), object) if id
    raise Mismatch, "slot #{slot} of node #{place.node.id}, a #{place.node.kind}, should be empty" unless object.nil?
  end

  def write(place, slot, target)
    place.node.kind.set(place.object, slot, target&.object)
    target ? place.node.edges[slot] = target.node.id : place.node.edges.delete(slot)
  end

  def check(node, object)
    stamp = node.kind.get(object, 0)
    return Place.new(node, object) if stamp == Stamps.for(node.id)

    raise Mismatch, "node #{node.id}, a #{node.kind}, has the stamp #{stamp.inspect[0, 200]}"
  end

  # Checks every reachable node and edge, and returns the places by id. The model forgets the other nodes.
  def audit
    found = { root.node.id => root }
    pending = [root]
    while (place = pending.pop)
      place.node.edges.each do |slot, id|
        next pending << (found[id] = read(place, slot)) unless found.key?(id)
        next if found[id].object.equal?(place.node.kind.get(place.object, slot))

        raise Mismatch, "slot #{slot} of node #{place.node.id}, a #{place.node.kind}, is not node #{id}"
      end
    end
    @nodes = found.transform_values(&:node)
    found
  end
end
