# frozen_string_literal: true

# Given to bootstraptest/runner.rb as its first test file.

require_relative "journal"

# Journals the runner's assertions.
module JournalledAssertion
  def call
    return unless SuiteJournal.wanted?(journal_name)

    SuiteJournal.note("start", journal_name)
    errors = BT_STATE.error
    super
    SuiteJournal.note("pass", journal_name) if BT_STATE.error == errors
    SuiteJournal.note("end")
  end

  def with_stderr
    super.tap { |_, text| @child_stderr = text }
  end

  def show_error(message, *)
    SuiteJournal.failure(journal_name, "#{message.b}#{@child_stderr&.b}")
    super
  end

  private

  def journal_name = "#{path}:#{lineno}##{id}"
end

Assertion.prepend(JournalledAssertion)
at_exit { SuiteJournal.note("done") }
