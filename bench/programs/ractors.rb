# frozen_string_literal: true

# A fixed number of short-lived allocations, shared among ractors=N.
require_relative "../lib/program"

Warning[:experimental] = false
count = Program.number(:ractors, 1).to_i
rounds = Program.scaled(80_000 / count)

figures = Program::Steps.new(0).times(1) do
  ractors = Array.new(count) do
    Ractor.new(rounds) do |own|
      own.times.sum { Array.new(50) { |i| [i, "item #{i}"] }.sum { |number, text| number + text.size } }
    end
  end
  total = ractors.sum { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
  Program.check("total", total, count * rounds * 50.times.sum { |i| i + "item #{i}".size })
  total
end
Program.report(figures)
