# frozen_string_literal: true

module Tally
  class Prometheus
    # Speaks to the prometheus-client gem.
    class Client
      # The gem takes one observation at a time, each with two writes to a file, and a process may pause thousands of
      # times in a second. This writes whole counts where its own `observe` would: one for each bucket, and the sum.
      module Bulk
        def observe_counts(labels, counts, sum)
          amounts = [*buckets.map(&:to_s), "+Inf", "sum"].zip([*counts, sum])
          @store.synchronize do
            amounts.each { |edge, amount| @store.increment(labels: { **labels, le: edge }, by: amount) }
          end
          nil
        end
      end

      def initialize(registry)
        @registry = registry
        @reaper = Reaper.new
      end

      def counter(name, help, labels) = @reaper.watch(@registry.counter(name, docstring: help, labels: labels))
      def gauge(name, help, labels) = @reaper.watch(@registry.gauge(name, docstring: help, labels: labels))

      def histogram(name, help, labels, edges)
        @reaper.watch(@registry.histogram(name, docstring: help, labels: labels, buckets: edges).extend(Bulk))
      end

      def increment(name, labels, amount) = @registry.get(name).increment(by: amount, labels: labels)
      def set(name, labels, value) = @registry.get(name).set(value, labels: labels)
      def reap = @reaper.reap

      # `counts` has one for each bucket, and one for what lies beyond them.
      def observe(name, labels, counts, sum) = @registry.get(name).observe_counts(labels, counts, sum)
    end
  end
end
