# frozen_string_literal: true

# The program behind tests/ruby/soak.

require "optparse"
require_relative "trial"

$stdout.sync = true
options = { minutes: 1.0, seed: Random.rand(1 << 30), rounds: 120, jobs: 1, library: "tally" }
parser = OptionParser.new("Usage: RUBY=path tests/ruby/soak [options]")
parser.program_name = "soak"
parser.on("-m", "--minutes N", Float, "start programs for this long (default: 1)")
parser.on("--runs N", Integer, "run this many programs instead")
parser.on("--seed N", Integer, "the first seed; the others follow it (default: random)")
parser.on("--mode MODE", Trial.modes, "one of #{Trial.modes.join(' ')} (default: each in turn)")
parser.on("--rounds N", Integer, "each program's length (default: 120)")
parser.on("-j", "--jobs N", Integer, "programs at once (default: 1)")
parser.on("--one-core", "keep each program to one core")
parser.on("--busy", "run a spinning process on each of a program's cores")
parser.on("--fail-fast", "stop at the first failure")
parser.on("--library NAME", "the RUBY_GC_LIBRARY to test (default: tally)")
parser.on("--default", "check the generator itself, under the default collector")
begin
  parser.abort("unexpected argument: #{ARGV.first}") unless parser.parse!(into: options).empty?
rescue OptionParser::ParseError => e
  parser.abort(e)
end
options.slice(:minutes, :runs, :rounds, :jobs).each { |name, n| parser.abort("--#{name} must be positive") if n <= 0 }
parser.abort("--seed must not be negative") if options[:seed].negative?

Child.library = options[:library] unless options[:default]
loaded = Child.run("-e", "print GC.config[:implementation]")
parser.abort("#{RbConfig.ruby} does not load tally: #{loaded}") if Child.library && loaded.stdout != "tally"
puts "#{RUBY_DESCRIPTION}, collector: #{loaded.stdout}"

now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
deadline = now.call + (options[:minutes] * 60)
passed = []
failed = []
Array.new(options[:jobs]) do |job|
  Thread.new do
    job.step(by: options[:jobs]) do |index|
      break if options[:runs] ? index >= options[:runs] : now.call > deadline
      break if options[:"fail-fast"] && !failed.empty?

      seed = options[:seed] + index
      trial = Trial.new(seed, options[:mode] || Trial.modes[seed % Trial.modes.size],
                        *options.values_at(:rounds, :"one-core", :busy))
      started = now.call
      child = trial.run(timeout: 60 + (options[:rounds] * 2))
      sound = child.success? && child.stdout.start_with?("ok") && child.stderr.empty?
      (sound ? passed : failed) << trial
      print "seed #{seed}, #{trial.mode}, #{(now.call - started).round(1)} s: " \
            "#{sound ? child.stdout : "FAILED: #{child}\nreplay: #{trial.replay}\n"}"
    end
  end
end.each(&:join)

failed.each { |trial| puts "replay: #{trial.replay}" }
puts "#{passed.size} passed, #{failed.size} failed, 0 skipped"
exit failed.empty?
