# frozen_string_literal: true

# Run by ci/mutants, which passes the directory to build in. Unoptimised incremental builds are the cheapest here.

require "fileutils"
require "json"
require "open3"
require "tmpdir"
require "yaml"

SOURCES = %w[.cargo Cargo.lock Cargo.toml build.rs cli src tests/core].freeze
BUILD = %w[cargo test --locked --package tally --test core --no-run --message-format json-render-diagnostics
           --config profile.test.package.tally.opt-level=0 --config profile.test.debug=false].freeze
TEST_ENV = { "PROPTEST_MAX_SHRINK_ITERS" => "0", "RUST_BACKTRACE" => "0" }.freeze
TEST_SECONDS = 300

Break = Struct.new(:name, :file, :from, :to, :tests, keyword_init: true) do
  def matches = File.exist?(file) ? File.read(file).scan(from).size : 0

  def apply
    original = File.read(file)
    File.write(file, original.sub(from) { to })
    yield
  ensure
    File.write(file, original)
  end
end

def build
  messages, errors, status = Open3.capture3(*BUILD)
  return warn(errors) unless status.success?

  messages.lines.filter_map { |line| JSON.parse(line)["executable"] }.last
end

# Runs tests until one fails or crashes, and returns its name; or nil if all pass. A hang proves nothing, so it aborts.
def first_failure(binary, filters)
  command = ["timeout", TEST_SECONDS.to_s, binary, "--test-threads=1", *filters]
  IO.popen(TEST_ENV, command, err: File::NULL, rlimit_core: 0) do |output|
    name = nil
    output.each_line do |line|
      name = line[/^test (\S+::\S+)/, 1] || name
      next unless line.end_with?("... FAILED\n")

      Process.kill("TERM", output.pid)
      return name
    end
    output.close
    status = Process.last_status
    abort "#{name} did not end" if status.exitstatus == 124
    "#{name}, by crashing" unless status.success?
  end
end

def caught?(change)
  binary, test = change.apply { build.then { |built| [built, built && first_failure(built, change.tests.split)] } }
  failure = binary ? "MISSED by #{change.tests}" : "DOES NOT COMPILE"
  puts "#{change.name}: #{test ? "caught by #{test}" : failure}"
  test
end

$stdout.sync = true
ENV["CARGO_TARGET_DIR"] = File.expand_path(ARGV.shift)
check_only = ARGV.delete("--check")
breaks = YAML.safe_load_file("ci/mutants.yml").map { |name, fields| Break.new(name:, **fields) }
breaks.select! { |change| ARGV.any? { |word| change.name.include?(word) } } if ARGV.any?
abort "no break has such a name" if breaks.empty?

stale, breaks = breaks.partition { |change| change.matches != 1 }
stale.each { |change| puts "#{change.name}: NO LONGER APPLIES: #{change.matches} matches in #{change.file}" }
exit stale.empty? if check_only

Dir.mktmpdir("tally-mutants") do |copy|
  SOURCES.each { |path| FileUtils.cp_r(path, FileUtils.mkdir_p(File.join(copy, File.dirname(path))).first) }
  Dir.chdir(copy) do
    binary = build or abort "the unbroken core does not compile"
    failure = first_failure(binary, breaks.flat_map { |change| change.tests.split }.uniq)
    abort "the unbroken core fails #{failure}" if failure
    caught = breaks.count { |change| caught?(change) }
    puts "#{caught} of #{breaks.size + stale.size} breaks were caught"
    exit stale.empty? && caught == breaks.size
  end
end
