# frozen_string_literal: true

require_relative "driver/options"
Dir.glob("#{__dir__}/../suites/*.rb").each { |path| require path }

$stdout.sync = true
begin
  options = Driver::Options.parse(ARGV, Driver::Suite::ALL)
  passed = options.suites.map { |name| Driver::Suite::ALL.fetch(name).new(name, options).run }
  exit passed.all?
rescue Driver::Refusal, OptionParser::ParseError => e
  abort "bench/run: #{e.message}"
rescue Interrupt
  abort "bench/run: interrupted"
end
