# frozen_string_literal: true

# Stands in for test/runner.rb. The first argument is Ruby's source directory.

source = ARGV.shift
require "rbconfig"
require "#{source}/tool/test/init"
require_relative "journal"

# Leaves out the tests that are not wanted.
module WantedTests
  def test_methods = super.select { |test| SuiteJournal.wanted?("#{self}##{test}") }
end

# Journals each test.
module JournalledRunner
  def _start_method(test) = SuiteJournal.note("start", "#{test.class}##{test.__name__}")
  def _end_method(_test) = SuiteJournal.note("end")

  def record(suite, test, _assertions, _time, error, *)
    case error
    when nil then SuiteJournal.note("pass", "#{suite}##{test}")
    when Test::Unit::PendedError then SuiteJournal.note("skip", "#{suite}##{test}")
    else SuiteJournal.failure("#{suite}##{test}", error.message)
    end
    super
  end
end

# Gives the default collector's name to a test that asks for it in order to skip itself.
module DefaultName
  def config(...)
    caller = caller_locations(1, 1).first
    is_guard = File.foreach(caller.path).drop(caller.lineno - 1).first.match?(/\bomit\b.*:implementation/)
    is_guard ? super.merge(implementation: "default") : super
  end
end

GC.singleton_class.prepend(DefaultName) if ENV["SUITE_UNSKIP"]
Test::Unit::TestCase.singleton_class.prepend(WantedTests)
Test::Unit::AutoRunner::Runner.prepend(JournalledRunner)
status = Test::Unit::AutoRunner.run(true, "#{source}/test")
SuiteJournal.note("done")
exit status
