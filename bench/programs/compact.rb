# frozen_string_literal: true

# GC.compact after nine tenths of 400 MB of records have been dropped at random.
require_relative "../lib/records"

def pages_needed
  GC.stat_heap.each_value.sum do |heap|
    live = heap.fetch(:heap_live_slots) { heap[:total_allocated_objects] - heap[:total_freed_objects] }
    heap[:heap_eden_pages].zero? ? 0 : (live * heap[:heap_eden_pages]).fdiv(heap[:heap_eden_slots]).ceil
  end
end

store = Records.new(400, "array").store
random = Random.new(1)
store.select! { random.rand(10).zero? }
keys = store.map(&:key)
GC.start
pages_before = GC.stat(:heap_eden_pages)
compact_s = Program.seconds { GC.compact }
pages_after = GC.stat(:heap_eden_pages)
needed = pages_needed
Program.check("survivors", store.zip(keys).all? { |record, key| record == Records::Record.build(key, 0) })
Program.report(compact_s:, pages_before:, pages_after:, pages_needed: needed, excess: pages_after.fdiv(needed))
