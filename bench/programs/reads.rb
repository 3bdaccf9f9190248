# frozen_string_literal: true

# What reading the collector's statistics costs beside mb=N of live records: nanoseconds, and objects allocated.
require_relative "../lib/records"

CALLS = 100_000
hash = GC.stat
READS = {
  count: proc { GC.stat(:count) }, allocated: proc { GC.stat(:total_allocated_objects) },
  hash: proc { GC.stat(hash) }, total_time: proc { GC.total_time }
}.freeze

def objects_allocated
  before = GC.stat(:total_allocated_objects)
  yield
  GC.stat(:total_allocated_objects) - before
end

records = Records.new(Program.number(:mb, 20))
figures = READS.flat_map do |name, read|
  seconds = Array.new(5) { Program.seconds { CALLS.times(&read) } }.min
  # The first pass fills inline caches, which are objects.
  objects = Array.new(2) { objects_allocated { CALLS.times(&read) } }.last
  [[:"#{name}_ns", seconds * 1e9 / CALLS], [:"#{name}_objects", objects]]
end
records.check
Program.report(figures.to_h)
