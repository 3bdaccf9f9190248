# frozen_string_literal: true

# Runs the program that a seed stands for, and checks it as it goes: program.rb SEED ROUNDS [DISTURBANCE]...
# The named disturbances are left out, to narrow a failure down.

Warning[:experimental] = false
require_relative "disturbances"
require_relative "watchers"

# One generated program. No choice depends on the collector, so a seed makes the same graph under any.
class Program
  include Disturbances

  def initialize(seed, without)
    @random = Random.new(seed)
    @without = without
    # A program that leaves features out reaches states that one using them all never would. Every third uses all.
    everything = (seed % 3).zero?
    @disturbances = Disturbances.public_instance_methods.sort.select { everything || coin } | [:statistics]
    @kinds = everything ? Kinds::ALL : Kinds::ALL.select { coin } | Kinds::PLAIN.first(1)
    @mutator = Mutator.new(random.rand(1 << 32), @kinds)
    @watchers = Watchers.new(mutator.graph)
  end

  # Returns a digest of the final graph.
  def run(rounds)
    deck = []
    rounds.times do |round|
      mutator.run(random.rand(200))
      deck = @disturbances.shuffle(random:) if deck.empty?
      deck.pop.then { |name| public_send(name) unless @without.include?(name) }
      audit if round % 10 == 9
    end
    watchers.audit_reclaiming(@kinds)
    audit.then { |places| "#{places.size} nodes, checksum #{places.keys.sum}" }
  end

  private

  attr_reader :random, :mutator, :watchers

  def audit = mutator.audit.tap { |places| watchers.audit(places) }

  def expect(condition, message)
    raise Graph::Mismatch, message unless condition
  end
end

seed, rounds = ARGV.shift(2).map { |argument| Integer(argument) }
puts "ok: #{Program.new(seed, ARGV.map(&:to_sym)).run(rounds)}"
