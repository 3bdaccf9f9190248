# frozen_string_literal: true

# Churn in 50 MB of records, beside one thing that a collector cannot divide.
#   with=nothing|mark-function|weak-map|bulk-store|fibers
require_relative "../lib/records"
require_relative "../libraries"
require "instruments"

records = Records.new(50)
kind = Program.text(:with, "nothing")
objects = Array.new(Program.scaled(1_000_000)) { Object.new }
held =
  case kind
  when "nothing" then nil
  when "mark-function" then Instruments.hold(objects)
  when "weak-map" then ObjectSpace::WeakMap.new.tap { |map| objects.each { |object| map[object] = object } }
  when "bulk-store" then objects.dup
  when "fibers" then Array.new(Program.scaled(10_000)) { Fiber.new { loop { Fiber.yield } }.tap(&:resume) }
  else abort "nothing is called #{kind}"
  end

figures = Program.measure(10_000) do
  # `concat` tells the collector only that the array changed, not which element did.
  held.concat([Object.new]).pop if kind == "bulk-store"
  held[Object.new] = true if kind == "weak-map"
  records.churn(100)
end
records.check
Program.check("entries", held.size, objects.size) if kind == "bulk-store"
Program.check("entries", objects.all? { |object| held[object].equal?(object) }) if kind == "weak-map"
Program.check("fibers", held.all?(&:alive?)) if kind == "fibers"
Program.report(figures)
