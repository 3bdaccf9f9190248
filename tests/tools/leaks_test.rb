# frozen_string_literal: true

require_relative "tools"

# `tally leaks` on the profiles of a real process.
class LeaksTest < TallyTest
  include Tools

  Order = Struct.new(:number, :note)
  STORE = {} # rubocop:disable Style/MutableConstant -- It is the leak.
  SMALL = { TALLY_PROFILE: "on", TALLY_PROFILE_PERIOD: "32K" }.freeze

  def leaks
    use "open3"
    6.times { |round| yield(round).then { churn(200_000) || GC::Tally.heap_profile("#{round}.pb.gz") } }
    Open3.capture2e(*tally_command, "leaks", ".").first
  end

  scenario "the line and the constant are named", env: SMALL do
    line = __LINE__ + 1
    report = leaks { |round| STORE[round] = Array.new(5000) { |number| Order.new(number, "x" * 300) } }
    assert_match(/\A1\. \+.* at #{Regexp.escape(__FILE__)}:#{line}$/, report)
    assert_includes report, "Held by  LeaksTest::STORE → Hash → Array → LeaksTest::Order → String\n"
  end

  scenario "Sets that come and go are no leak", env: SMALL do
    assert_match(/\ANothing in Ruby's heap grows.\n\nCompared 6/, leaks { 2000.times { Set.new(0..300) } })
  end

  scenario "a leak in a C library's malloc is told apart", env: SMALL do
    use "ffi"
    libc = Module.new.extend(FFI::Library).tap { |library| library.ffi_lib("c") }
    libc.attach_function(:strdup, [:string], :pointer)
    text = "x" * 10_000
    assert_match(/\ANothing in Ruby's heap grows.\n\nRSS grows outside/, leaks { 1000.times { libc.strdup(text) } })
  end
end
