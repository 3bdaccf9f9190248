# frozen_string_literal: true

# A program that prints which collector library its process has mapped, and the answer that this run expects.
module CollectorQuestion
  CODE = 'File.read("/proc/self/maps")[/librubygc\.([\w-]+)\.so/, 1].inspect'
  PROGRAM = "print #{CODE}".freeze
  ANSWER = ENV.fetch("SUITE_LIBRARY", nil).inspect
end
