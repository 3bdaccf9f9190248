# frozen_string_literal: true

require_relative "tools"

# Puma and Sidekiq, started by their own commands with the gem's line in the Gemfile and nothing else.
class ServerUnitsTest < TallyTest
  include Tools

  SETUP = { files: { "Gemfile" => "gem 'tally-gc', path: #{TOP.dump}\n" }, timeout: 300,
            env: { RAILS_ENV: "production", BUNDLE_GEMFILE: "$DIR/Gemfile" } }.freeze

  scenario "Puma collects between requests, whatever became of earlier ones", **SETUP do
    start_puma
    assert_collects_between { get("/work/7?secret=1") }
    assert_equal ["GET /work/:id(.:format)"], counts["names"]

    assert_equal "500", @http.get("/broken").code
    assert_equal "first\n", get("/stream?wait=0")
    assert_equal ["GET /stream(.:format)"], counts["names"], "a streamed body is part of its request"
    assert_equal "taken\n", open_socket("/hijack").gets
    wait_until { get("/work/7") && counts["names"].size == 1 }

    open_socket("/stream?wait=300").gets("first\n")
    assert_collects_between { get("/work/7") }
    assert_equal ["GET /stream(.:format)", "GET /work/:id(.:format)"], counts["names"]

    get("/enqueue")
    wait_until { counts["names"].include?("ReportJob") }
  end

  scenario "a worker of Puma's that was forked collects between requests", **SETUP do
    start_puma("--workers", "1", "--preload")
    assert_collects_between { get("/work/7") }
    refute_equal @server.pid, counts["pid"]
    refute_match(/WARNING: Detected \d+ Thread/, output)
  end

  portable "the gem adds nothing under the default collector", **SETUP do
    ENV.delete("RUBY_GC_LIBRARY")
    start_puma
    20.times { get("/work/7") }
    assert_empty (counts["middleware"] + counts["threads"]).grep(/tally/i)
  end

  scenario "Sidekiq collects between jobs", **SETUP do
    use "json", "redis-client"
    spawn("redis-server", "--port", "0", "--unixsocket", "redis", "--save", "", out: File::NULL)
    ENV["REDIS_URL"] = "unix://#{Dir.pwd}/redis"
    start("require 'sidekiq/cli'; Sidekiq::CLI.instance.tap(&:parse).run", "-c", "3", "-r", "#{__dir__}/app/worker.rb")
    wait_until { File.socket?("redis") }
    @redis = RedisClient.new(path: "redis")
    perform("broken")
    assert_collects_between { perform("plain") }
    assert_equal ["CountingJob"], perform("nested")["names"]
    assert_equal ["Wrapped"], perform("plain", wrapped: "Wrapped")["names"]
  end

  scenario "other Rack servers end a request by the callbacks that they have, or by closing its body" do
    use "tally-gc"
    app = Tally::Requests.new(->(env) { [200, {}, [env["sinatra.route"] = "GET /:page"]] })
    ends = { "rack.response_finished" => ->(env, _) { env["rack.response_finished"].each { _1[env, 200, {}, nil] } },
             "rack.after_reply" => ->(env, _) { env["rack.after_reply"].each(&:call) },
             "neither" => ->(_, body) { body.close } }
    ends.each do |key, finish|
      body = app.call(env = { key => [] }).last
      assert_equal ["GET /:page"], GC::Tally.units[:in_flight]
      finish.call(env, body)
      assert_empty GC::Tally.units[:in_flight]
    end
    assert_raises(IOError) { Tally::Requests.new(->(_) { raise IOError }).call({}) }
    assert_empty GC::Tally.units[:in_flight]
  end

  private

  def output = File.read("server.log")
  def get(path) = @http.get(path).tap { assert_equal "200", _1.code, output }.body
  def counts = @redis ? @counts : JSON.parse(get("/counts"))
  def open_socket(path) = TCPSocket.new("127.0.0.1", @http.port).tap { (@sockets ||= []) << (_1 << request(path)) }
  def request(path) = "GET #{path} HTTP/1.1\r\nHost: localhost\r\n\r\n"

  def start(script, *arguments)
    command = [RbConfig.ruby, "-r#{TOP}/bench/libraries", "-e", script, "--", *arguments]
    @server = Process.detach(spawn(*command, %i[out err] => "server.log"))
  end

  # One connection is kept open for all requests.
  def start_puma(*arguments)
    use "json", "net/http"
    start("load #{PUMA.dump}", "--bind", "tcp://127.0.0.1:0", "--threads", "3", *arguments, "#{__dir__}/app/config.ru")
    wait_until { output.include?("Use Ctrl-C") }
    @http = Net::HTTP.start("127.0.0.1", output[%r{Listening on http://127\.0\.0\.1:(\d+)}, 1], nil)
  end

  def perform(kind, **more)
    job = { class: "CountingJob", args: [kind], queue: "default", jid: "1", retry: false, **more }
    @redis.call("LPUSH", "queue:default", JSON.generate(job))
    wait_until { @counts = @redis.blocking_call(5, "BLPOP", "counts", 1)&.then { JSON.parse(_1.last) } }
    @counts
  end

  def wait_until
    until yield
      assert_predicate @server, :alive?, output
      sleep 0.1
    end
  end

  # With no gaps used, every collection would begin inside the work, since little else allocates.
  def assert_collects_between
    before, after = [25, 40].map do |units|
      units.times do
        yield
        sleep 0.05
      end
      counts
    end
    inside, all = %w[inside all].map { |key| after[key] - before[key] }
    assert_operator all, :>=, 3
    assert_operator inside, :<=, all / 5
  end
end
