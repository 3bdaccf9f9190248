# frozen_string_literal: true

require_relative "../support/parallel"
require_relative "graph"
require_relative "parcels"

# One Ractor's random use of Ractor's API. Several `run` at once; then the main one calls on the others, which `serve`.
class Exchanges
  # Under any collector, 4.1 can crash while several Ractors make shareable copies of Sets.
  SHARED_COPY = RUBY_VERSION < "4.1" ? :copy : :move
  # Each step, and the use of the parcel that it takes.
  STEPS = Ractor.make_shareable(
    [*[%i[share share]] * 4, [:share_copy, SHARED_COPY], %i[send_copy copy], %i[send_move move],
     %i[store share], %i[store_once share], %i[closure share]]
  )
  Request = Struct.new(:port, :id, :closure)
  PORTS = Ractor.const_defined?(:Port)

  def initialize(seed)
    @random = Random.new(seed)
  end

  def run
    share_many
    150.times { STEPS.sample(random: @random).then { |step, use| send(step, any_id(use)) } }
    self
  end

  # Answers one request, from a Ractor that waits for several at once. Returns a last parcel.
  def serve
    port, id, closure = Ractor.receive.to_a
    check(closure.call, id)
    # 3.4 hands a require to the main Ractor under a lock that can deadlock with any barrier, a JIT's or a collector's.
    require "English" if RUBY_VERSION >= "4.0"
    move = Parcels.use(id) == :move
    PORTS ? port.send(Parcels.for(id), move:) : Ractor.yield(Parcels.for(id), move:)
    Parcels.for(Ractor.receive)
  end

  def call_on(workers)
    sources = workers.to_h do |worker|
      id = any_id(%i[copy move].sample(random: @random))
      port = Ractor::Port.new if PORTS
      worker.send(Request.new(port, id, Parcels.closure(id)))
      [port || worker, id]
    end
    until sources.empty?
      source, parcel = Ractor.select(*sources.keys)
      check(parcel, sources.delete(source))
      source.close if PORTS
    end
    workers.each { |worker| any_id(:copy).then { |id| check(Parallel.ractor_value(worker.send(id)), id) } }
  end

  private

  def any_id(use) = Parcels.any_id(@random, use)

  def check(parcel, id)
    raise Graph::Mismatch, "parcel #{id} became #{parcel.inspect[0, 200]}" unless Parcels.intact?(parcel, id)
  end

  def check_shared(parcel, id)
    raise Graph::Mismatch, "parcel #{id} is not shareable" unless Ractor.shareable?(parcel)

    check(parcel, id)
  end

  # With little else going on, so that collections often start while another Ractor is inside make_shareable.
  def share_many
    size = @random.rand(100..200)
    enough = GC.count + 100 # For the torture modes.
    700.times do
      break if GC.count > enough

      set = Ractor.make_shareable(Set.new(Array.new(size) { |i| [i.to_s] }))
      raise Graph::Mismatch, "a shared Set lost members" unless set.size == size
    end
  end

  def share(id) = check_shared(Ractor.make_shareable(Parcels.for(id)), id)
  def share_copy(id) = check_shared(Ractor.make_shareable(Parcels.for(id), copy: true), id)
  def closure(id) = check_shared(Parcels.closure(id).call, id)
  def send_copy(id) = check(round_trip(Parcels.for(id), move: false), id)
  def send_move(id) = check(round_trip(Parcels.for(id), move: true), id)

  # With no ports, this shares a queue with the request that a worker is to serve.
  def round_trip(parcel, move:)
    return Ractor::Port.new.then { |port| port.send(parcel, move:).receive.tap { port.close } } if PORTS

    Ractor.current.send(parcel, move:)
    Ractor.receive_if { |message| !message.is_a?(Request) }
  end

  def store(id)
    Ractor[:parcel]&.then { |parcel, earlier| check(parcel, earlier) }
    Ractor[:parcel] = [Parcels.for(id), id]
  end

  def store_once(id) = check(*Ractor.store_if_absent(:"parcel#{id % 16}") { [Parcels.for(id), id] })
end
