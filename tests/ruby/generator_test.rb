# frozen_string_literal: true

require_relative "generator/trial"
require_relative "support/tally_test"

# A short generated program in each mode. tests/ruby/soak runs longer ones.
class GeneratorTest < TallyTest
  ROUNDS = 30

  Trial.modes.each_with_index do |mode, index|
    define_method(:"test_a_program_in_#{mode}_mode") do
      needs_tally unless %w[plain yjit].include?(mode)
      skip "this Ruby has no YJIT" if mode.include?("yjit") && !defined?(RubyVM::YJIT)
      trial = Trial.new(3 * (index + 1), mode, ROUNDS)
      child = trial.run
      assert child.success? && child.stderr.empty?, "#{child}\nreplay: #{trial.replay}"
      assert_match(/\Aok: \d\d+ nodes/, child.stdout)
    end
  end

  def test_a_program_on_one_busy_core
    trial = Trial.new(3, "plain", ROUNDS, true, true)
    child = trial.run
    assert child.success? && child.stderr.empty?, "#{child}\nreplay: #{trial.replay}"
    assert_includes trial.replay, " --one-core --busy "
  end

  def test_a_seed_makes_the_same_graph_under_the_default
    program = ["#{__dir__}/generator/program.rb", "4", ROUNDS.to_s]
    expected = Child.run(*program, env: { RUBY_GC_LIBRARY: nil }).stdout
    assert_match(/\Aok/, expected)
    assert_equal expected, Child.run(*program).stdout
  end

  portable "the model notices a lost stamp and a wrong edge" do
    require_relative "generator/mutator"
    [0, 1].each do |slot|
      graph = Mutator.new(1, Kinds::PLAIN.first(1)).run(300).graph
      place = graph.audit.values.drop(1).find { |candidate| candidate.node.edges.key?(1) }
      place.object[slot] = [:damaged]
      assert_raises(Graph::Mismatch) { graph.audit }
    end
  end
end
