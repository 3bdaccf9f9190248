# frozen_string_literal: true

# A spike of 400 MB in a process of about 40 MB, then ten seconds of light work with no GC.start.
#   of=slots|malloc  small objects, or strings of 1 to 16 KB
#   keep=N           one object in N outlives the spike
require_relative "../lib/light_work"
require_relative "../lib/records"

SPIKE_BYTES = 400 * (2**20)
CHUNK = 1000

def slot(index) = "#{index} #{"s" * (index % 3 * 40)}"

def buffer(index) = "#{index} ".ljust(1024 * (1 + (index % 16)), "b")

# A stale pointer on the stack can keep only one chunk alive.
def spike(count, keep, &make)
  chunks = Array.new(count.ceildiv(CHUNK)) { |chunk| Array.new(CHUNK) { |i| make.call((chunk * CHUNK) + i) } }
  kept = keep ? (0...count).step(keep).map { |index| chunks[index / CHUNK][index % CHUNK] } : []
  chunks.clear
  kept
end

make, bytes = { "slots" => [method(:slot), 100], "malloc" => [method(:buffer), 8704] }.fetch(Program.text(:of, "slots"))
keep = Program.number(:keep)&.to_i
records = Records.new(20)
LightWork.run(0.5)
before_mb = Program::Memory.rss
kept = spike(Program.scaled(SPIKE_BYTES / bytes), keep, &make)
peak_mb = Program::Memory.peak
LightWork.run(10 * [Program.number(:size, 1), 1].min)
after_mb = Program::Memory.rss

records.check
kept.each_with_index { |object, i| Program.check("kept object", object, make.call(i * keep)) }
Program.report(before_mb:, peak_mb:, after_mb:, returned: (peak_mb - after_mb) / (peak_mb - before_mb))
