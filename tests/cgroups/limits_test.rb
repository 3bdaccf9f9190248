# frozen_string_literal: true

require_relative "../ruby/support/tally_test"

# Limits that a kernel enforces. ci/test-cgroups runs these in a guest, whose cgroups they may change.
class LimitsTest < TallyTest
  LIMIT_MB = 200
  LIVE_MB = LIMIT_MB * 7 / 10

  def setup
    flunk "run this through ci/test-cgroups" unless Process.ppid == 1 && File.exist?("/init")
  end

  def new_group(limits)
    Dir.mktmpdir("tally", "/sys/fs/cgroup").tap do |group|
      limits.each { |file, megabytes| File.write("#{group}/memory.#{file}", "#{megabytes}M") }
    end
  end

  def figure(group, file, key = nil) = File.read("#{group}/memory.#{file}")[/^#{key} ?(\d+)/, 1].to_i

  def run_in(group, *, **)
    Child.run(*, through: ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group], **)
  end

  # Returns the group.
  def run_cache(limits, workers, collector)
    new_group(limits).tap do |group|
      child = run_in(group, "#{__dir__}/cache.rb", LIVE_MB.to_s, workers.to_s, env: { RUBY_GC_LIBRARY: collector })
      kills = figure(group, "events", "oom_kill")
      puts "#{collector || 'default'}, #{workers}, #{limits}: peak #{figure(group, 'peak') >> 20} MB, #{kills} killed"
      assert_equal kills.zero?, child.success?, child.to_s
    end
  end

  { "one process" => 1, "four forked workers" => 4 }.each do |who, workers|
    define_method("test_with_#{who.tr(' ', '_')}_only_the_default_is_killed") do
      killed = [nil, "tally"].map { figure(run_cache({ max: LIMIT_MB }, workers, _1), "events", "oom_kill").positive? }
      assert_equal [true, false], killed
    end
  end

  def test_memory_high_is_followed
    assert_equal 0, figure(run_cache({ high: LIMIT_MB }, 1, "tally"), "events", "high"), "the kernel throttled it"
  end

  def test_a_move_to_another_group_is_followed
    child = run_in(new_group(max: 500), "-e", <<~RUBY, new_group(high: 300))
      limit = -> { GC.start || GC::Tally.stat(:memory_limit_bytes) / 1048576.0 }
      before = limit.call
      File.write("\#{ARGV[0]}/cgroup.procs", $$)
      sleep 2
      p [before.round, limit.call.round]
    RUBY
    assert_equal "[450, 270]\n", child.stdout, child.to_s
  end

  # Each name that is looked for in vain leaves an entry in the kernel's cache, which is charged to the group.
  # So small a limit also presses just after a major, so only the time in which the last entries are made is judged.
  def test_reclaimable_slab_is_not_use
    group = new_group(max: 70)
    child = run_in(group, "-e", <<~RUBY)
      before, after = [0...240_000, 240_000...270_000].map do |names|
        names.each { File.exist?("/sys/\#{_1}") }
        GC::Tally.stat(:limited_time_ns)
      end
      print after - before
    RUBY
    assert_operator figure(group, "stat", "slab_reclaimable"), :>, 45 << 20
    assert_equal "0", child.stdout, child.to_s
  end
end
