# frozen_string_literal: true

require_relative "tools"

# The benchmark's Rails app in a Puma cluster on loopback, under load while its workers are replaced.
class PumaTest < TallyTest
  include Tools

  ENVIRONMENT = { RACK_ENV: "production", TALLY_LOG: "$DIR/gc.log" }.freeze

  portable("a preloaded and warmed cluster is reforked", env: ENVIRONMENT.merge(PRELOAD: "1"), timeout: 300) do
    serve_through(:URG, replaced: 1)
  end

  portable("a cluster goes through a phased restart", env: ENVIRONMENT, timeout: 300) do
    serve_through(:USR1, replaced: 2)
  end

  private

  def output = File.read("puma.log")
  def booted = output.scan(/Worker \d \(PID: (\d+)\) booted/).flatten.map(&:to_i)
  def samples = File.readlines("samples").map { |line| JSON.parse(line) }

  def serve_through(signal, replaced:)
    use "json"
    start_puma
    wait_until { booted.size == 2 }
    load_until { samples.sum { |sample| sample["minors"] + sample["majors"] } >= 10 }
    Process.kill(signal, @puma.pid)
    load_until { booted.size == 2 + replaced }
    load_until { samples.count { |sample| sample["pid"] == booted.last } >= 200 }
    Process.kill(:TERM, @puma.pid)
    assert_predicate @puma.value, :success?, output

    assert_equal 2 + replaced, booted.size, output
    refute_match(/\[BUG\]|error|tally: /i, output)
    assert_equal [GC.config[:implementation]], samples.map { |sample| sample["collector"] }.uniq
    assert_ledger_adds_up if defined?(GC::Tally)
  end

  def start_puma
    pid = spawn(RbConfig.ruby, "-I#{TOP}/lib", PUMA, "-C", "#{__dir__}/puma_config.rb", %i[out err] => "puma.log")
    @puma = Process.detach(pid)
  end

  def wait_until
    until yield
      assert_predicate @puma, :alive?, output
      sleep 0.1
    end
  end

  # A stopping worker closes its idle connections, which wrk would count as errors, so none is kept alive.
  def load_until
    address = output[%r{Listening on (http://127\.0\.0\.1:\d+)}, 1]
    wait_until do
      %w[/products /products/7.json].each do |path|
        result = run_command("wrk", "-t1", "-c8", "-d2s", "--timeout", "60s", "-H", "Connection: close", address + path)
        refute_match(/Socket errors|Non-2xx/, result, output)
      end
      yield
    end
  end

  def assert_ledger_adds_up
    result = run_command(*tally_command, "check", "gc.log")
    assert_includes result, "every identity holds. Skipped nothing."
    assert_operator result[/of (\d+) processes/, 1].to_i, :>=, 3
  end
end
