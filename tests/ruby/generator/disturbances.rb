# frozen_string_literal: true

require_relative "../support/identities"
require_relative "../support/parallel"
require_relative "exchanges"
require_relative "mutator"
require_relative "sleepers"

# What a program does between changes to its graph. Every public method is one disturbance; it relies on Program for
# `random`, `mutator`, `watchers`, `audit` and `expect`.
module Disturbances
  def minor = GC.start(full_mark: false, immediate_sweep: coin)
  def major = GC.start(immediate_sweep: coin)
  def sliced_major = GC.start(immediate_mark: false, immediate_sweep: false)
  def compact = random.rand(4).zero? ? GC.verify_compaction_references(expand_heap: true, toward: :empty) : GC.compact
  def auto_compact = GC.auto_compact = random.rand(4).zero?
  def warmup = Process.warmup
  def hold_back_majors = GC.config(rgengc_allow_full_mark: random.rand(3).positive?)
  def huge = mutator.add_huge
  def weak_references = 20.times { watchers.weak_reference(mutator.graph.wander) }
  def finalizers = 20.times { watchers.finalizer(mutator.graph.wander) }
  def object_ids = 20.times { watchers.identify(mutator.graph.wander) }
  def stack_root = expect(Fixture.hold_on_stack { mutator.run(60) }, "a string on the machine stack was lost")

  # Under any collector, some Rubies before 4.1 read a freed fiber if one that yielded to it is resumed (bug 22196).
  def fiber
    fiber = Fiber.new { mutator.run(30) }.tap(&:resume)
    (@finished_fibers ||= []) << fiber if RUBY_VERSION < "4.1"
  end

  def parked_fibers
    @sleepers ||= Sleepers.new(20)
    Sleepers::WAYS.each do |way|
      expect @sleepers.wake(random.rand(20), way, random.rand(1000)), "a fiber lost what it held (#{way})"
    end
  end

  # Once a Ractor has run, a walk shows only shareable objects, as kinds are.
  def heap_walk
    expect (Kinds::ALL - ObjectSpace.each_object(Kinds::Indexed).to_a).empty?, "a heap walk missed a live object"
  end

  def idle
    seconds = random.rand / 1000
    GC::Tally.idle(seconds) if defined?(GC::Tally)
  end

  def disabled
    GC.disable
    mutator.run(50)
    GC.enable
  end

  def stress
    place = mutator.graph.wander
    slot = mutator.graph.any_slot(place)
    GC.stress = [1, 1, 3, 0].sample(random:)
    mutator.graph.write(place, slot, mutator.graph.create(Kinds::PLAIN.first))
    GC.stress = false
  end

  def class_churn
    base = Class.new { def answer = :base }
    subclasses = Array.new(8) do |i|
      number = random.rand(1000)
      Class.new(base).tap do |klass|
        klass.include(Module.new { define_method(:answer) { [number, super()] } })
        klass.class_eval("def answer = ['v#{i}', *super] # def answer = ['v0', *super]", __FILE__, __LINE__)
        mutator.run(2)
        expect klass.new.answer == ["v#{i}", number, :base], "a method gave the wrong answer"
      end
    end
    expect (subclasses - base.subclasses).empty?, "a class lost a subclass"
  end

  def signal
    received = Queue.new
    previous = trap(:USR1) { received << Array.new(200) { |i| Stamps.for(i) } }
    Process.kill(:USR1, Process.pid)
    mutator.run(10)
    expect received.pop == Array.new(200) { |i| Stamps.for(i) }, "a signal handler's objects changed"
    trap(:USR1, previous)
  end

  def threads
    workers = Array.new(2) do
      Thread.new(random.rand(1 << 32)) do |seed|
        own = Mutator.new(seed, Kinds::ALL)
        6.times { own.run(15) && Thread.pass }
        own.audit
      end
    end
    workers << Thread.new { Fixture.malloc_without_gvl(200_000, 300) }
    6.times { mutator.run(10) && Thread.pass }
    workers.each(&:join)
  end

  def ractors
    GC.auto_compact = false
    workers = Array.new(3) do
      Ractor.new(random.rand(1 << 32)) do |seed|
        own = Mutator.new(seed, Kinds::PLAIN).run(100)
        GC.start(full_mark: seed.even?)
        [seed, own.run(100).audit.size, Stamps.heap(seed)]
      end
    end
    Mutator.new(random.rand(1 << 32), Kinds::PLAIN).run(100).audit
    workers.map { |ractor| Parallel.ractor_value(ractor) }.each do |seed, _, stamp|
      expect stamp == Stamps.heap(seed), "a Ractor's answer changed"
    end
    Parallel.until_one_ractor
  end

  def ractor_exchanges
    GC.auto_compact = false
    seeds = Array.new(3) { random.rand(1 << 32) }
    workers = seeds.map { |seed| Ractor.new(seed) { |own| Exchanges.new(own).run.serve } }
    Exchanges.new(random.rand(1 << 32)).run.call_on(workers)
    Parallel.until_one_ractor
  end

  def forked
    pid = fork do
      mutator.run(100) && minor
      audit
    end
    expect Process.wait2(pid).last.success?, "a forked child failed"
  end

  def statistics
    broken = Identities.broken_in_stat(GC.stat) + Identities.miscounted_slots
    broken += GC::Tally.cycles(limit: 20).flat_map { Identities.broken_in_record(_1) } if defined?(GC::Tally)
    expect broken.empty?, "broken identities: #{broken.uniq}"
  end

  private

  def coin = random.rand(2).zero?
end
