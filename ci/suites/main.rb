# frozen_string_literal: true

# The program behind ci/test-all, which starts it inside a network namespace.

require "etc"
require "fileutils"
require "optparse"
require "socket"
require "yaml"
require_relative "comparison"
require_relative "report"
require_relative "suites"
require_relative "worker"

$stdout.sync = true
series = RUBY_VERSION[/\A\d+\.\d+/]
host = File.basename(RbConfig::CONFIG["prefix"])
cache = ENV.fetch("TALLY_CACHE")
options = { suites: Suites::ALL.keys, jobs: Etc.nprocessors, timeout: 300, library: "tally",
            build: "#{cache}/build/#{host}" }

parser = OptionParser.new("Usage: RUBY=path ci/test-all [options] [FILE or DIRECTORY in Ruby's source]...")
parser.program_name = "test-all"
parser.on("-s", "--suites LIST", Array, "some of #{Suites::ALL.keys.join(',')} (default: all)")
parser.on("--gc", "only what touches GC, object space, weak references, fork, fibers, Ractors, C and the JIT")
parser.on("-n", "--name REGEXP", Regexp, "only tests whose name matches")
parser.on("-j", "--jobs N", Integer, "processes at once (default: #{options[:jobs]})")
parser.on("--yjit", "have YJIT compile every method")
parser.on("--zjit", "have ZJIT compile every method")
parser.on("--unskip", "run the tests that skip themselves under any collector but the default") do
  ENV["SUITE_UNSKIP"] = "1"
end
parser.on("--full-default", "run everything under the default collector too, not only what tally failed or skipped")
parser.on("--timeout SECONDS", Integer, "one test's time before it counts as hung (default: 300)")
parser.on("--library NAME", "the RUBY_GC_LIBRARY to test (default: tally)")
parser.on("--build DIR", "the host's build directory (default: #{options[:build]})")
parser.on("--logs DIR", "where output is kept (default: a new directory under #{cache}/test-all)")
begin
  paths = parser.parse(ARGV, into: options)
rescue OptionParser::ParseError => e
  parser.abort(e)
end

unknown = options[:suites] - Suites::ALL.keys
parser.abort("unknown suite: #{unknown.join(', ')}") unless unknown.empty?
parser.abort("--jobs and --timeout must be positive") unless options.values_at(:jobs, :timeout).all?(&:positive?)
outside = Socket.getifaddrs.select { |i| i.flags.anybits?(Socket::IFF_UP) && i.flags.nobits?(Socket::IFF_LOOPBACK) }
parser.abort("#{outside.first.name} is up; start this through ci/test-all") unless outside.empty?
parser.abort("#{options[:build]} has no miniruby; see --build") unless File.exist?("#{options[:build]}/miniruby")

build = Suites::Build.new(File.realpath(options[:build]), %i[yjit zjit].select { |jit| options[jit] })
suites = options[:suites].map { |name| Suites::ALL[name].new(build) }
paths.each do |path|
  parser.abort("#{path} names no test of the chosen suites") if suites.all? { |suite| suite.units([path]).empty? }
end
units = suites.flat_map { |suite| suite.units(paths, gc_only: options[:gc]) }
parser.abort("no tests chosen") if units.empty?

run_name = "#{host}-#{Time.now.strftime('%Y%m%d-%H%M%S')}-#{Process.pid}"
logs = File.expand_path(options[:logs] || "#{cache}/test-all/#{run_name}")
FileUtils.mkdir_p(logs)
puts "#{RUBY_DESCRIPTION}\nlogs: #{logs}"
build.prepare

exclusions = YAML.safe_load_file("#{__dir__}/../exclusions/#{series}.yml")
not_run = exclusions.delete("not run") || {}
unexplained = exclusions.merge(not_run).reject { |_, reason| reason.is_a?(String) && !reason.strip.empty? }
parser.abort("no reason is given for excluding #{unexplained.keys.join(', ')}") unless unexplained.empty?
not_run.each { |name, reason| puts "skipped #{name}: #{reason}" }
tally, default = [options[:library], nil].map { |library| Worker.new(library, logs, options[:timeout], not_run.keys) }

units.map(&:suite).uniq.product([tally, default]) do |suite, worker|
  results = worker.run(suite.probe).values
  next if results.size > 1 && results.all? { |result| result.status == "pass" }

  results.map(&:log).uniq.each { |log| warn File.read(log) }
  parser.abort("#{suite.name}: the tests or their child processes do not run under #{worker.label}")
end
puts "tests and their child processes load #{tally.label}"

comparison = Comparison.new(tally, default, exclusions, pattern: options[:name], full: options[:"full-default"])
report = Report.new(units.size, exclusions)
queue = Queue.new(units).tap(&:close)
Array.new(options[:jobs]) do
  Thread.new do
    while (unit = queue.pop)
      report.add(unit, comparison.run(unit))
    end
  end
end.each(&:join)
exit report.finish
