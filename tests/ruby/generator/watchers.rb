# frozen_string_literal: true

require_relative "graph"

# What observes nodes without keeping them alive: a weak map, finalizers and object ids.
class Watchers
  # A lambda made here captures no node.
  def self.finalizer(log, note) = ->(_) { log << note }

  def initialize(graph)
    @graph = graph
    @weak = ObjectSpace::WeakMap.new
    @watched = {}
    @object_ids = {}
    @finalizable = {}
    @finalized = []
  end

  def weak_reference(place)
    @weak[place.node.id] = place.object
    @watched[place.node.id] = place.node
  end

  def finalizer(place)
    return if @finalizable.key?(place.node.id)

    @finalizable[place.node.id] = :waiting
    ObjectSpace.define_finalizer(place.object, Watchers.finalizer(@finalized, place.node.id))
  end

  def identify(place)
    known = @object_ids[place.node.id] ||= place.object.object_id
    expect known == place.object.object_id, "node #{place.node.id} changed its object id"
  end

  # `places` are the reachable nodes by id.
  def audit(places)
    audit_weak_references(places)
    while (id = @finalized.shift)
      expect !places.key?(id), "node #{id} was finalized while reachable"
      expect @finalizable.delete(id), "node #{id} was finalized twice"
    end
    expect @object_ids.values.uniq.size == @object_ids.size, "two nodes share an object id"
    @object_ids.select! { |node_id, _| places.key?(node_id) }
    @object_ids.each_key { |node_id| identify(places[node_id]) }
  end

  # Garbage of every kind must really go. A stale word on some stack may keep a little.
  def audit_reclaiming(kinds)
    gone = []
    Thread.new do
      kinds.each { |kind| 4.times { ObjectSpace.define_finalizer(kind.make, Watchers.finalizer(gone, 0)) } }
    end.join
    3.times { GC.start }
    expect gone.size >= kinds.size * 3, "only #{gone.size} of #{kinds.size * 4} dead objects were finalized"
  end

  private

  # An unreachable node may be gone, or else must be whole.
  def audit_weak_references(places)
    @watched.select! do |id, node|
      object = @weak[id]
      expect places[id].object.equal?(object), "the weak map lost node #{id}" if places.key?(id)
      object && @graph.check(node, object)
    end
  end

  def expect(condition, message)
    raise Graph::Mismatch, message unless condition
  end
end
