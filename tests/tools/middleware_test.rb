# frozen_string_literal: true

require_relative "tools"

class MiddlewareTest < TallyTest
  include Tools

  def request(app, &)
    use "rack", "tally/middleware"
    Rack::MockRequest.new(Rack::Lint.new(Tally::Middleware.new(app, &))).get("/path")
  end

  def hello = ->(_env) { [200, {}, ["hello"]] }

  portable "a sample covers the request and its streamed body" do
    body = Enumerator.new do |chunks|
      2.times { minor }
      chunks << Array.new(5000) { Object.new }.size.to_s
    end
    app = lambda do |_env|
      GC.start
      [201, { "x-kept" => "yes" }, body]
    end
    samples = []
    request(hello) { nil }
    settle
    GC.disable
    response = nil
    elapsed = rise(-> { GC.total_time }) { response = request(app) { |sample, env| samples << [sample, env] } }
    assert_equal [201, "yes", "5000"], [response.status, response["x-kept"], response.body]
    samples => [[sample, env]]
    assert_equal [GC.config[:implementation], Process.pid, 2, 1], sample.values_at(:collector, :pid, :minors, :majors)
    assert_equal "/path", env["PATH_INFO"]
    assert_includes (elapsed / 2)..elapsed, sample[:gc_time_ns]
    assert_includes 5000..6000, sample[:allocated_objects]
    assert_predicate sample[:wall_ns], :positive?
    assert_in_delta rss, sample[:rss_bytes], 2 * MB
  end

  like_default "without a block it logs a line of JSON" do
    errors = request(hello).errors
    JSON.parse(errors).transform_values(&:class).to_a
  end

  portable "a request that raises is measured once" do
    samples = []
    assert_raises(KeyError) { request(->(_env) { {}.fetch(:absent) }) { |sample| samples << sample } }
    assert_equal([true], samples.map { |sample| sample[:error] })
  end

  portable "a sample names the route, a failure, the peak and the process" do
    samples = []
    app = lambda do |env|
      env["action_dispatch.request.path_parameters"] = { controller: "orders", action: "show", id: "secret" }
      ("x" * 50 * MB).clear
      [503, {}, []]
    end
    [app, hello].each { |each| request(each) { |sample| samples << sample } }
    assert_equal([["orders#show", true], [nil, false]], samples.map { |sample| sample.values_at(:name, :error) })
    assert_operator samples.first[:peak_rss_bytes], :>, 50 * MB
    assert_equal [Tally::Meter.process_id], samples.map { |sample| sample[:process_id] }.uniq
    child = fork { exit!(Tally::Meter.process_id != samples.first[:process_id]) }
    assert_predicate Process.wait2(child).last, :success?
  end

  portable "a broken log neither fails the request nor hides its error" do
    use "rack", "tally/middleware"
    env = { "rack.errors" => IO.pipe.tap { _1.first.close }.last }
    assert Tally::Middleware.new(hello).call(env).last.tap(&:close).closed?
    assert_raises(KeyError) { Tally::Middleware.new(->(_env) { {}.fetch(:absent) }).call(env) }
  end

  portable "a reporter that raises does not fail the request" do
    response = request(hello) { raise IOError, "down\nforged" }
    assert_equal ["hello", "Tally::Middleware: IOError: \"down\\nforged\"\n"], [response.body, response.errors]
  end
end
