# frozen_string_literal: true

require_relative "options"
require_relative "runner"
require_relative "summary"
require_relative "trial"

$stdout.sync = true
begin
  options = Cliffs::Options.new(ARGV)
  plans = options.plans
  raise Driver::Refusal, "none of those seeds has those traits" if plans.empty?

  if options.list
    plans.each { |plan| puts "#{plan.seed}: #{plan}", "  #{plan.choices.map { |pair| pair.join("=") }.join(" ")}" }
    exit
  end

  runners = plans.map { |plan| Cliffs::Runner.new(plan, options.library) }
rescue Driver::Refusal, Cliffs::Dice::BadSetting, OptionParser::ParseError => e
  abort "bench/cliffs/run: #{e.message}"
end

puts "#{plans.size} workloads on Ruby #{RUBY_VERSION}. Figures read default/#{options.library}; ! is out of bounds."
summary = Cliffs::Summary.new
trials = []
begin
  plans.zip(runners) do |plan, runner|
    trials << Cliffs::Trial.new(plan, runner, options.size)
    puts summary.progress(trials.last)
  end
rescue Interrupt
  warn "bench/cliffs/run: interrupted"
end
puts "", summary.finish(trials)
exit trials.size == plans.size && trials.none? { |trial| trial.cliff? || trial.unjudged }
