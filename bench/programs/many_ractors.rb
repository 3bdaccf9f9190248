# frozen_string_literal: true

# RSS with idle=N Ractors waiting, or after finished=N have each done a little and been dropped.
require_relative "../lib/program"

Warning[:experimental] = false
def result(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take
def chore(number) = Array.new(100) { |i| "#{number} #{i}" }.size

idle = []
rss_mb = nil
figures = Program::Meter.measure do
  if Program.text(:idle)
    idle = Array.new(Program.scaled(Program.number(:idle))) { |n| Ractor.new(n) { |own| chore(own) + Ractor.receive } }
    sleep 1
  else
    Program.scaled(Program.number(:finished)).times do |n|
      ractor = Ractor.new(n) { |own| chore(own) }
      ractor.respond_to?(:join) ? ractor.join : ractor.take
    end
  end
  rss_mb = Program::Memory.rss
end
Program.check("the idle Ractors' answers", idle.sum { |ractor| result(ractor.send(1)) }, 101 * idle.size)
Program.report(figures.merge(rss_mb:))
