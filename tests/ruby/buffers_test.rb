# frozen_string_literal: true

require_relative "support/tally_test"

# Memory stays bounded however large the allocations are: a major's work follows the bytes, not the checkpoints.
class BuffersTest < TallyTest
  LIVE_MB = 48
  MAKERS = { strings: ->(bytes) { "x" * bytes }, arrays: ->(bytes) { Array.new(bytes / 8, 0) } }.freeze

  # Passes 900 MB through a ring that keeps LIVE_MB of it, beside a heap that takes many slices to mark.
  def pass_buffers(kind, megabytes)
    @heap = ballast(800_000)
    peak_growth_mb { cycle_through(LIVE_MB / megabytes, 900 / megabytes) { MAKERS[kind].call(megabytes * MB) } }
  end

  [[:strings, 1], [:strings, 8], [:strings, 24], [:arrays, 12]].each do |kind, megabytes|
    portable "#{kind} of #{megabytes} MB that die old do not pile up" do
      assert_operator pass_buffers(kind, megabytes), :<, LIVE_MB * 7
    end
  end

  scenario "a short pause target yields before memory does", env: SLICED do
    assert_operator pass_buffers(:strings, 8), :<, LIVE_MB * 7
  end

  # A scenario fails on any warning, such as the one that live data does not fit.
  [2, 12].each do |megabytes|
    scenario "a limit holds for buffers of #{megabytes} MB that fit in it", env: { TALLY_MEMORY_LIMIT: "200M" } do
      pass_buffers(:strings, megabytes)
      assert_operator peak_rss / MB, :<, 220
    end
  end

  scenario "buffers that do not fit in the limit are said not to",
           env: { TALLY_MEMORY_LIMIT: "60M" }, warning: /\Atally: .*limit/i do
    @kept = Array.new(10) { "x" * (8 * MB) }
    assert_operator pass_buffers(:strings, 8), :<, LIVE_MB * 7
  end
end
