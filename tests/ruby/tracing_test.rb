# frozen_string_literal: true

require_relative "support/tally_test"

# What profilers and tracers look for in the installed library.
class TracingTest < TallyTest
  def setup = needs_tally

  def test_timed_work_has_frames_of_its_own
    frames = IO.popen(["nm", "--demangle", LIBRARY], &:read).scan(/collector::(?:pause|outside)::.*::(\w+)$/).flatten
    assert_includes frames, "pause"
    assert_includes frames, "outside"
  end

  def test_the_documented_probes_are_there
    probes = IO.popen(["readelf", "--notes", LIBRARY], &:read).scan(/Provider: tally\s+Name: (\w+)/).flatten
    assert_equal %w[collection_end collection_start mark_end pause_begin pause_end], probes.uniq.sort
  end
end
