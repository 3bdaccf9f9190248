# frozen_string_literal: true

require_relative "tools"
require_relative "manual/page"

# Follows each page of the manual, block by block, in a Rails application that leaks.
class ManualTest < TallyTest
  include Tools

  PAGES = Dir.glob(%w[README.md docs/*.md], base: TOP)
  # The manual's waits, and what the test can afford.
  SHORTER = { "--profile 5m" => "--profile 4s", "INTERVAL=1min" => "INTERVAL=500ms",
              "--since 10m" => "--since 1ms" }.freeze
  # Debian's servers are not installed as gems, so these stand in for their executables.
  SERVERS = { "puma" => "load #{PUMA.dump}",
              "sidekiq" => "require 'sidekiq/cli'; Sidekiq::CLI.instance.tap(&:parse).run" }.freeze

  PAGES.each do |name|
    page = Manual::Page.new("#{TOP}/#{name}")
    untested, tested = page.blocks.partition(&:excuse)
    untested.each_with_index do |block, index|
      define_method("test_#{name}_untested_#{index}") { skip "#{name}: #{block.excuse}" }
    end
    next if tested.empty? && page.mentions.empty?

    scenario name, env: { RAILS_ENV: "production" }, timeout: 300 do
      prepare
      page.mentions.each { |command, options| assert_in_help(command, options) }
      tested.each { |block| follow(block) }
      @unread.dup.each { |kind| start(kind) }
      stop
    end
  end

  private

  def prepare
    use "fileutils", "open3", "shellwords", "#{__dir__}/manual/server"
    FileUtils.cp_r("#{__dir__}/manual/app/.", ".")
    FileUtils.mkdir_p(%w[bin log config/initializers])
    # The page's own Gemfile is read as if this checkout were a source of gems.
    File.write("Gemfile", "")
    File.write("gems.local", "path(#{TOP.dump}) { eval_gemfile 'Gemfile' }")
    File.symlink(tally_command.first, "bin/tally")
    SERVERS.each do |kind, code|
      command = ["ruby", "-r#{TOP}/bench/libraries", "-I#{__dir__}/stand_in", "-e", code, "--"].shelljoin
      File.write("bin/#{kind}", "#!/bin/sh\necho $$ >server.pid\nexec #{command} \"$@\"\n", perm: 0o755)
    end
    ENV.update("PATH" => "#{Dir.pwd}/bin:#{RbConfig::CONFIG['bindir']}:#{ENV.fetch('PATH')}", "RUBY" => nil,
               "RUBYLIB" => "#{TOP}/lib", "RUBY_GC_LIBRARY" => nil, "BUNDLE_GEMFILE" => "#{Dir.pwd}/gems.local",
               "REDIS_URL" => "unix://#{Dir.pwd}/redis")
    # The servers that have yet to boot with a file that the page has changed.
    @unread = Set.new
  end

  def assert_in_help(command, options)
    help = run_command("tally", "help", command)
    options.each { |option| assert_includes help, option }
  end

  def follow(block)
    provide(block.options[:given]) if block.options[:given]
    script = block.code.gsub(Regexp.union(SHORTER.keys), SHORTER)
    case [block.language, block.options]
    in _, { by: runner } then block.commands.each { assert_includes File.read("#{TOP}/#{runner}"), _1, block.place }
    in "ruby", _ if block.file then add_to_file(block)
    in "ruby", _ then assert_runs(block, { "RUBY_GC_LIBRARY" => "tally" }, "ruby", "-e", script)
    in "sh", _ if script.match?(/\b(un)?install\b/) then flunk "#{block.place}: this would change the Ruby under test"
    in "sh", { starts: kind } then start(kind, script, **block.options.slice(:collector))
    in "sh", _ then assert_runs(block, "bash", "-e", "-o", "pipefail", "-c", script)
    else flunk "#{block.place}: this block cannot be run, and does not start with `# Untested: REASON`"
    end
  end

  def add_to_file(block)
    File.write(block.file, block.code, mode: "a")
    @unread << (block.file.include?("sidekiq") ? "sidekiq" : "puma")
  end

  def assert_runs(block, *command)
    output, status = Open3.capture2e(*command)
    message = "#{block.place}\n#{output.force_encoding('UTF-8')}"
    assert_includes Array(block.options.fetch(:status, 0)), status.exitstatus, message
    assert_match Regexp.new(block.options[:prints]), output, block.place if block.options[:prints]
    refute_match(/^tally: /, output, block.place)
  end

  def provide(what)
    case what
    in "server"
      start("puma", "RUBY_GC_LIBRARY=tally TALLY_LOG=log/gc.log puma")
      @server.wait_until { File.readlines("log/gc.log").size >= 20 }
    in "profiles"
      # At the manual's own interval, none would have been written while Rails was booting.
      FileUtils.rm_f(Dir["profiles/heap-*.pb.gz"])
      @server.wait_until { Dir["profiles/heap-#{ENV.fetch('PID')}-*"].size >= 8 }
    in "canary"
      start("puma")
      File.write("canary.log", stop)
      start("puma", "puma", collector: "default")
      File.write("others.log", stop)
    end
  end

  def start(kind, script = "RUBY_GC_LIBRARY=tally #{kind}", collector: "tally")
    stop
    start_redis if kind == "sidekiq"
    @server = Manual::Server.new(kind, script)
    @unread.delete(kind)
    assert_equal collector, @server.answer["collector"], script
    ENV["PID"] = @server.answer["pid"].to_s
  end

  def start_redis
    @redis ||= spawn("redis-server", "--port", "0", "--unixsocket", "redis", "--save", "", out: File::NULL)
    sleep 0.05 until File.socket?("redis")
  end

  # Returns what the server printed. Puma only logs an error in a hook, and so does the middleware.
  def stop
    output = @server&.stop
    @server = nil
    output&.tap { refute_match(/\[BUG\]|Error|WARNING|^tally: /, output) }
  end
end
