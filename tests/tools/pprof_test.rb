# frozen_string_literal: true

require_relative "tools"

# Go's pprof reads the heap profiles.
class PprofTest < TallyTest
  include Tools

  def hoard(megabytes) = (@hoard ||= []).concat(Array.new(megabytes * 100) { "x" * (MB / 100) })

  # The megabytes of the function that holds most, and its name.
  def top(*arguments)
    report = run_command("go", "tool", "pprof", "-top", "-unit=MB", "-symbolize=none", *arguments)
    report[/ cum%\n(.*)/, 1].split.then { |columns| [columns.first.to_f, columns.last] }
  end

  scenario "pprof gives the top and the difference", env: { TALLY_PROFILE: "on", TALLY_PROFILE_PERIOD: "64K" } do
    { "first.pb.gz" => 20, "second.pb.gz" => 50 }.each { |name, size| hoard(size) && GC::Tally.heap_profile(name) }
    { 70 => top("second.pb.gz"), 50 => top("-diff_base=first.pb.gz", "second.pb.gz") }.each do |expected, (size, name)|
      assert_equal "String#*", name
      assert_in_epsilon expected, size, 0.2
    end
  end
end
