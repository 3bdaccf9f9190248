# frozen_string_literal: true

require_relative "tools"

# `tally inspect`, on processes that were started with RUBY_GC_LIBRARY alone.
class InspectTest < TallyTest
  include Tools

  NOBODY = 65_534

  def inspect_process(*arguments, **)
    use "open3", "json"
    Open3.capture3(*tally_command, "inspect", *arguments.map(&:to_s), **)
  end

  # Yields a Ruby that runs `code` and then sleeps, and checks that it still does afterwards.
  def beside_a_sleeper(code = "")
    process = IO.popen([RbConfig.ruby, "--disable-gems", "-e", "#{code}\nputs; $stdout.flush; sleep; abort 'woke'"])
    process.gets
    yield process.pid
    Process.kill(:CONT, process.pid)
    Process.kill(:TERM, process.pid)
    assert_equal Signal.list["TERM"], Process.wait2(process.pid).last.termsig
  end

  def possessions(pid) = %w[fd task].map { |kind| Dir.children("/proc/#{pid}/#{kind}").sort }

  scenario "a leak in Puma is named with its line and its holder", env: { NIO4R_PURE: "true" } do
    puma = IO.popen([RbConfig.ruby, PUMA, "-q", "-b", "tcp://127.0.0.1:0", "#{__dir__}/leaky.ru"])
    address = puma.each_line.lazy.filter_map { |line| line[%r{Listening on (http://\S+)}, 1] }.first
    spawn("wrk", "-t1", "-c1", "-d100s", address, out: File::NULL)
    report, errors, status = inspect_process(puma.pid, "--profile", "4s")
    line = File.readlines("#{__dir__}/leaky.ru").index { |text| text.include?("Leaks here") } + 1
    assert_match(/^1\. \+.*leaky\.ru:#{line}\n.*\n.*\n +Held by +AUDIT → Array → Array → String$/, report, errors)
    assert_match(/^malloc in use +[\d.]+ MiB/, report)
    refute_includes report, "confidential"
    assert_equal 1, status.exitstatus
  end

  scenario "a process that is asleep answers, and is left as it was" do
    beside_a_sleeper("Order = Struct.new(:id); ORDERS = Array.new(1234) { Order.new }") do |pid|
      before = possessions(pid)
      answer, errors, = inspect_process(pid, "--json")
      assert_equal before, possessions(pid), errors
      assert_in_delta File.read("/proc/#{pid}/statm").split[1].to_i * 4096, JSON.parse(answer).dig("memory", "rss"), MB
      answer = JSON.parse(inspect_process(pid, "--json", "--census", "--profile", "1s").first)
      assert_equal 1234, answer["census"].find { |row| row["class"] == "Order" }["count"]
      assert_equal [8, []], answer["leaks"].values_at("profiles", "places")
    end
  end

  scenario "the profile is switched off again, and can be lent again under compaction" do
    2.times do
      asking = Thread.new { inspect_process(Process.pid, "--profile", "1s") }
      was_on = false
      until asking.join(0.02)
        (@kept ||= []) << Array.new(500) { "k" * 700 }
        GC.compact if (@kept.size % 20).zero?
        was_on ||= outcome { GC::Tally.heap_profile }.is_a?(String)
      end
      assert was_on, asking.value.inspect
      assert_raises(RuntimeError) { GC::Tally.heap_profile }
    end
  end

  scenario "a second user is refused" do
    skip "needs root, to be another user" unless Process.euid.zero?
    use "socket", "fileutils"
    beside_a_sleeper do |pid|
      FileUtils.install(tally_command.first, "tally", mode: 0o755)
      File.chmod(0o755, ".")
      output = IO.popen(["./tally", "inspect", pid.to_s], uid: NOBODY, gid: NOBODY, err: %i[child out], &:read)
      assert_equal "tally: only its own user and root may inspect process #{pid}\n", output

      # The process also checks for itself, in case another user is waiting when the owner sends the signal.
      Process::Sys.seteuid(NOBODY)
      listener = UNIXServer.new("\0tally-inspect/#{pid}/census")
      Process::Sys.seteuid(0)
      assert_predicate inspect_process(pid).last, :success?
      assert_empty listener.accept.read
    end
  end

  scenario "a process that cannot answer is unharmed, and the message says why" do
    beside_a_sleeper('trap(59, "SYSTEM_DEFAULT")') { |pid| assert_match(/reset signal 59/, inspect_process(pid)[1]) }
    beside_a_sleeper("Process.setrlimit(:NOFILE, 0)") { |pid| assert_match(/did not answer/, inspect_process(pid)[1]) }
    beside_a_sleeper do |pid|
      Process.kill(:STOP, pid)
      Process.wait(pid, Process::WUNTRACED)
      assert_match(/is stopped/, inspect_process(pid)[1])
    end
  end
end
