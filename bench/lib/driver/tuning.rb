# frozen_string_literal: true

module Driver
  # Finds RUBY_GC_* variables that let the default collector use as much memory as tally did.
  #
  # The extra goes to the malloc limit if that is what triggers collections, and otherwise to the size classes in
  # proportion to the bytes allocated in each. A default that already uses more is left alone: squeezing it would
  # only make it slower.
  module Tuning
    TOLERANCE = 0.03
    TRIALS = 3

    class << self
      # Takes the figures of a run under each. The block runs the program with the variables that it is given.
      def search(default, tally)
        return {} if default[:error] || tally[:error]

        goal_mb = tally[:peak_mb]
        extra = goal_mb - default[:peak_mb]
        return {} if extra < goal_mb * TOLERANCE

        tried = {}
        TRIALS.times do
          variables = variables(default, extra * (2**20))
          peak = yield(variables)[:peak_mb] or break
          tried[variables] = (peak - goal_mb).abs
          break if tried[variables] < goal_mb * TOLERANCE

          extra *= ((goal_mb - default[:peak_mb]) / [peak - default[:peak_mb], 0.1].max).clamp(0.33, 3)
        end
        tried.key(tried.values.min) || {}
      end

      private

      def variables(default, bytes)
        values = default[:gc_by] == "malloc" ? malloc(default, bytes) : slots(default[:heaps], bytes)
        values.transform_values { |value| value.round.to_s }
      end

      def malloc(default, bytes)
        %w[RUBY_GC_MALLOC_LIMIT RUBY_GC_MALLOC_LIMIT_MAX].to_h { |name| [name, default[:malloc_limit] + bytes] }
      end

      # Ruby 4.1 has one initial size for all classes in place of one for each.
      def slots(heaps, bytes)
        total = heaps.sum { |heap| heap[:total_allocated_objects] * heap[:slot_size] }
        slots = heaps.map { |heap| heap[:heap_eden_slots] + (bytes * heap[:total_allocated_objects] / total) }
        largest = slots.zip(heaps).map { |count, heap| count * heap[:slot_size] }.max
        slots.each_with_index.to_h { |count, index| ["RUBY_GC_HEAP_#{index}_INIT_SLOTS", [count, 1].max] }
             .merge("RUBY_GC_HEAP_INIT_BYTES" => largest)
      end
    end
  end
end
