# frozen_string_literal: true

module Tally
  class Prometheus
    # Speaks to the prometheus-client-mmap gem, with the methods of Client.
    class MmapClient
      # As Client::Bulk. This gem's buckets are cumulative.
      module Bulk
        def observe_counts(labels, counts, sum)
          synchronize do
            value = @values[label_set_for(labels)]
            [*value.values, value.total_inf].each_with_index { |bucket, index| bucket.increment(counts[..index].sum) }
            value.total.increment(counts.sum)
            value.sum.increment(sum)
          end
          nil
        end
      end

      def initialize(registry)
        @registry = registry
      end

      def counter(name, help, _labels) = @registry.counter(name, help)
      def gauge(name, help) = @registry.gauge(name, help, {}, :liveall)
      def histogram(name, help, _labels, edges) = @registry.histogram(name, help, {}, edges).extend(Bulk)
      def increment(name, labels, amount) = @registry.get(name).increment(labels, amount)
      def set(name, value) = @registry.get(name).set({}, value)
      def observe(name, labels, counts, sum) = @registry.get(name).observe_counts(labels, counts, sum)
    end
  end
end
