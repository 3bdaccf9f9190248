# frozen_string_literal: true

# Given to mspec-run as a configuration file.

require "mspec/runner/mspec"
require_relative "../probes/question" # Before mspec starts to look for leaked constants.
require_relative "journal"

# An mspec action that journals each example, and a filter that leaves out those that are not wanted.
class SpecJournal
  def ===(other) = !SuiteJournal.wanted?(name(other))

  def before(state)
    @running = name(state.description)
    SuiteJournal.note("start", @running)
  end

  def exception(state)
    SuiteJournal.failure(@running || name("(outside any example)"), state.message)
  end

  def after(_state)
    SuiteJournal.note("pass", @running) # A failure noted earlier stands.
    SuiteJournal.note("end")
    @running = nil
  end

  def finish = SuiteJournal.note("done")

  private

  def name(description) = "#{File.basename(MSpec.file.to_s)}: #{description}"
end

journal = SpecJournal.new
%i[exclude before exception after finish].each { |event| MSpec.register(event, journal) }
