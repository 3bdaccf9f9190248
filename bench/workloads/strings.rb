# frozen_string_literal: true

# Short-lived strings of 20 to 220 KB beside a million small kept ones. One step builds, copies and searches one.
#   recent=N  how many of the latest are kept, in a ring
require_relative "../lib/program"

kept = Array.new(Program.scaled(1_000_000)) { |i| "kept string #{i}" }
recent = Array.new(Program.number(:recent, 16))
random = Random.new(1)
line = "#{"x" * 999}\n"

figures = Program.measure(40_000, warmup: 100) do |index|
  lines = 20 + random.rand(201)
  page = "<#{index}>#{line * lines}</#{index}>"
  Program.check("end", page.byteindex("/"), (lines * line.size) + index.to_s.size + 3)
  slot = index % recent.size
  Program.check("earlier page", recent[slot].end_with?("</#{index - recent.size}>")) if recent[slot]
  recent[slot] = page
  page.bytesize
end
kept.each_with_index { |string, i| Program.check("kept string", string, "kept string #{i}") }
Program.report(figures)
