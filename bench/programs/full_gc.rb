# frozen_string_literal: true

# GC.start on mb=N of live records in one array: first in the order that they were allocated, then shuffled.
require_relative "../lib/records"

def collect
  seconds = Array.new(3) { Program.seconds { GC.start } }.sort[1]
  [seconds, seconds * 1e9 / GC.stat(:heap_live_slots)]
end

records = Records.new(Program.number(:mb, 400), "array")
ordered_s, ordered_ns = collect
records.store.shuffle!(random: Random.new(1))
shuffled_s, shuffled_ns = collect
Program.check("keys", records.store.sum(&:key), records.count * (records.count - 1) / 2)
Program.report(ordered_s:, ordered_ns:, shuffled_s:, shuffled_ns:, peak_mb: Program::Memory.peak)
