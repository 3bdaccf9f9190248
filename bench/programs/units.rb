# frozen_string_literal: true

# The cost of one allocation, one barrier, one marked object and one swept object, in nanoseconds.
require_relative "../lib/program"
require_relative "../libraries"
require "instruments"

def gc_nanoseconds
  before = GC.total_time
  yield
  GC.total_time - before
end

def full_gc = Array.new(5) { gc_nanoseconds { GC.start } }.sort[2]

def tree(depth) = depth.zero? ? [] : [tree(depth - 1), tree(depth - 1)]

def allocation(count)
  collecting = nil
  wall = Program.seconds { collecting = gc_nanoseconds { Instruments.allocate(count) } } * 1e9
  { allocation_ns: (wall - collecting) / count, short_lived_ns: collecting.fdiv(count) }
end

def barriers(count)
  parent = []
  child = []
  4.times { GC.start }
  cost = ->(from, to) { Program.seconds { Instruments.barrier(from, to, count) } * 1e9 / count }
  { young_barrier_ns: cost.call([], []), old_barrier_ns: cost.call(parent, child),
    old_to_young_barrier_ns: cost.call(parent, []) }
end

def sweeping(count, empty)
  GC.disable
  Instruments.allocate(count)
  GC.enable
  { swept_ns: (gc_nanoseconds { GC.start } - empty).fdiv(count) }
end

def marking(depth, empty)
  kept = tree(depth)
  cost = (full_gc - empty).fdiv((2 << depth) - 1)
  Program.check("leaves", kept.dig(*[1] * depth), [])
  { marked_ns: cost }
end

count = Program.scaled(4_000_000)
empty = full_gc
Program.report(**allocation(count * 4), **barriers(count * 4), **sweeping(count, empty),
               **marking(Math.log2(count).floor, empty))
