# frozen_string_literal: true

# The identities of GC.stat and of the ledger. Each check returns those that are broken, so Ractors can use it too.
module Identities
  BOUNDARIES = %i[mark_start mark_end sweep_end compact_start compact_end].freeze
  RISING = %i[end_uptime_ns total_time_ns outside_time_ns malloc_allocated malloc_freed promoted].freeze

  extend self # rubocop:disable Style/ModuleFunction -- Tests include it, and Ractors call it.

  def broken(checks) = checks.reject { |_, holds| holds }.keys

  def broken_in_counts(stat)
    broken(count: stat[:count] == stat[:minor_gc_count] + stat[:major_gc_count] + stat.fetch(:global_gc_count, 0),
           time: (stat[:time] - stat[:marking_time] - stat[:sweeping_time]).between?(0, 1))
  end

  def broken_in_stat(stat)
    stat => { heap_allocated_pages: pages, heap_live_slots: live, heap_final_slots: final }
    broken_in_counts(stat) + broken(
      total_pages: stat[:total_allocated_pages] == pages + stat[:total_freed_pages],
      pages: pages == stat[:heap_eden_pages] + stat[:heap_empty_pages],
      slots: stat[:heap_available_slots] == live + stat[:heap_free_slots] + final,
      objects: live == stat[:total_allocated_objects] - stat[:total_freed_objects] - final,
      range: stat.values.all? { |value| value.is_a?(Integer) && value.between?(0, 1 << 62) }
    )
  end

  def broken_in_boundary(heap, record)
    broken(capacity: heap[:capacity] == heap[:reserve] + heap[:used] + heap[:free],
           used: heap[:used] == heap[:allocated] - heap[:reclaimed],
           range: heap.values.compact.all? { |value| value.between?(0, 1 << 62) },
           extremes: %i[capacity used].all? { |key| heap[key].between?(record[:low][key], record[:high][key]) })
  end

  def broken_in_record(record)
    heaps = record.values_at(*BOUNDARIES).compact
    marked = record[:mark_end]
    heaps.flat_map { |heap| broken_in_boundary(heap, record) } + broken(
      mark_start: record[:mark_start].values_at(:live, :garbage).none?,
      mark_end: marked[:used] == marked[:live] + marked[:garbage] + marked[:pending],
      sweep_end: record[:sweep_end][:garbage].zero?,
      rising: rising?(heaps, %i[allocated reclaimed]),
      pauses: record[:pauses].positive? && record[:pause_max_ns] <= record[:pause_total_ns],
      times: record[:outside_time_ns] <= record[:total_time_ns] && record[:uptime_ns] <= record[:end_uptime_ns]
    )
  end

  def rising?(rows, keys) = rows.each_cons(2).all? { |a, b| keys.all? { |key| a.fetch(key) <= b.fetch(key) } }
  def consecutive?(numbers) = numbers.each_cons(2).all? { |a, b| b == a + 1 }

  def read_log(path)
    require "json"
    File.readlines(path).map { |line| JSON.parse(line, symbolize_names: true) }
  end

  def assert_stat(stat = GC.stat(scope: :ractor))
    assert_empty broken_in_stat(stat), -> { stat.inspect }
  end

  def assert_ledger(records = GC::Tally.cycles)
    refute_empty records
    records.each { |record| assert_empty broken_in_record(record), -> { record.inspect } }
    assert consecutive?(records.map { |record| record[:sequence] }), "sequence numbers are not consecutive"
    RISING.each { |key| assert rising?(records, [key]), "#{key} fell" }
  end
end
