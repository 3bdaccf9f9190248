# frozen_string_literal: true

# Prints progress as units finish, then the lists and the counts.
class Report
  HEADINGS = {
    shared: "Failed under the default too",
    excluded: "Excluded",
    flaky: "Flaky: failed under tally, then passed alone",
    failed: "Failed only under tally"
  }.freeze

  def initialize(total, exclusions)
    @total = total
    @exclusions = exclusions
    @finished = 0
    @entries = []
    @lock = Mutex.new
  end

  def add(unit, verdicts)
    @lock.synchronize do
      @entries.concat(verdicts.map { |verdict| [unit, verdict] })
      puts "[#{@finished += 1}/#{@total}] #{unit.name}: #{counts(verdicts)}"
      verdicts.each { |verdict| puts "  FAILED #{line(unit, verdict)}" if verdict.kind == :failed }
    end
  end

  # True if some test ran and none failed only under tally.
  def finish
    HEADINGS.each { |kind, heading| list(heading) { |verdict| verdict.kind == kind } }
    list("Excluded, but passed") { |verdict| verdict.kind == :passed && @exclusions.key?(verdict.name) }
    list("Failed only under the default") { |verdict| verdict.default_result&.bad? && !verdict.result.bad? }
    list("Skipped only under tally") { |verdict| verdict.kind == :skipped && verdict.default_result&.status == "pass" }
    puts
    @entries.group_by { |unit, _| unit.suite.name }.each { |name, own| puts "#{name}: #{counts(own.map(&:last))}" }
    summarise(@entries.map { |_, verdict| verdict.kind }.tally.tap { |kinds| kinds.default = 0 })
  end

  private

  def summarise(kinds)
    puts "#{kinds[:passed] + kinds[:flaky]} passed, #{kinds[:failed]} failed, " \
         "#{kinds[:skipped] + kinds[:shared] + kinds[:excluded]} skipped"
    kinds[:failed].zero? && !@entries.empty?
  end

  def counts(verdicts)
    verdicts.empty? ? "no tests" : verdicts.map(&:kind).tally.sort.map { |kind, count| "#{count} #{kind}" }.join(", ")
  end

  def list(heading)
    chosen = @entries.select { |_, verdict| yield verdict }
    puts "\n#{heading} (#{chosen.size}):", chosen.map { |entry| "  #{line(*entry)}" }.sort unless chosen.empty?
  end

  def line(unit, verdict)
    "#{unit.name} #{verdict.name} [#{verdict.result.status}] " \
      "#{verdict.kind == :excluded ? @exclusions[verdict.name] : File.basename(verdict.result.log)}"
  end
end
