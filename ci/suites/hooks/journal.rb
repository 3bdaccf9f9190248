# frozen_string_literal: true

# Loaded into a suite's runner: says which tests to run, and notes each one's start and result at once, so that the
# notes outlive a crash. It keeps no file open, because the suites check for leaked descriptors.
module SuiteJournal
  DIR = ENV.fetch("SUITE_DIR")
  PID = Process.pid
  SELECTION = Marshal.load(File.binread("#{DIR}/selection")) # rubocop:disable Security/MarshalLoad
  FINISHED = SELECTION[:except].to_h { |name| [name, true] }

  class << self
    def wanted?(test)
      name = printable(test)
      only, pattern = SELECTION.values_at(:only, :pattern)
      !FINISHED[name] && (!only || only.include?(name)) && (!pattern || pattern.match?(name))
    end

    def note(event, test = "")
      File.binwrite("#{DIR}/journal", "#{event}\t#{printable(test)}\n", mode: "ab") if Process.pid == PID
    end

    # A failure that quotes a child's crash report is a crash.
    def failure(test, message)
      note(message.to_s.b.match?(/\[BUG\]|killed by SIG(SEGV|ABRT|BUS|ILL)/) ? "crash" : "fail", test)
    end

    private

    def printable(test) = test.b.gsub(/[^ -~]/n, "?").force_encoding(Encoding::US_ASCII)
  end
end
