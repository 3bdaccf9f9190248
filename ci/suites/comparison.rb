# frozen_string_literal: true

require_relative "worker"

# Decides, for each test that tally fails, whether tally is to blame.
class Comparison
  # The kind is passed, skipped, failed (only under tally), shared (with the default), excluded or flaky.
  Verdict = Struct.new(:name, :kind, :result, :default_result)

  def initialize(tally, default, exclusions, pattern:, full:)
    @tally = tally
    @default = default
    @exclusions = exclusions
    @pattern = pattern
    @full = full
  end

  def run(unit)
    ours = @tally.run(unit, pattern: @pattern)
    theirs = baseline(unit, ours.reject { |_, result| result.status == "pass" }.keys)
    ours.map { |name, result| Verdict.new(name, judge(unit, name, result, theirs[name]), result, theirs[name]) }
  end

  private

  # Skipped tests are compared too, since tests skip what a collector lacks. What fails outside a test, as a check for
  # leaks does, cannot be run by name.
  def baseline(unit, doubtful)
    return @default.run(unit, pattern: @pattern) if @full || doubtful.any? { |name| outside_tests?(name) }

    doubtful.empty? ? {} : @default.run(unit, only: doubtful)
  end

  # Only the same ending under the default excuses a crash or a hang: neither an exclusion nor a second try does.
  def judge(unit, name, ours, theirs)
    return ours.status == "pass" ? :passed : :skipped unless ours.bad?
    return :shared if ours.status == theirs&.status
    return :failed if ours.fatal? || outside_tests?(name)
    return :excluded if @exclusions.key?(name)

    passes_alone?(unit, name) ? :flaky : :failed
  end

  def outside_tests?(name) = name.end_with?(Worker::PROCESS, "(outside any example)")

  def passes_alone?(unit, name)
    again = @tally.run(unit, only: [name])
    again[name]&.status == "pass" && again.values.none?(&:bad?)
  end
end
