# frozen_string_literal: true

require "fileutils"
require "json"
require "uri"

module Prometheus
  # Stands in for as much of the prometheus-client gem, version 4, as tally and its tests use. Like the gem, it keeps a
  # file for each metric and process, sums them for a scrape, and labels each gauge with its pid.
  module Client
    def self.config = @config ||= Struct.new(:data_store).new
    def self.registry = @registry ||= Registry.new

    Store = Struct.new(:name, :store_settings) do
      def synchronize = yield
      def increment(labels:, by:) = change(labels) { |value| value + by }
      def path(pid) = "#{store_settings[:dir]}/metric_#{name}___#{pid}.bin"

      def change(labels)
        values = File.exist?(path(Process.pid)) ? JSON.parse(File.read(path(Process.pid))) : {}
        key = URI.encode_www_form(labels.sort)
        File.write(path(Process.pid), JSON.generate(values.merge(key => yield(values.fetch(key, 0.0)))))
      end

      def all_values
        values = Dir[path("*")].flat_map { |file| JSON.parse(File.read(file)).to_a }
        values.group_by { |key, _| URI.decode_www_form(key).to_h }.transform_values { |same| same.sum(&:last) }
      end
    end

    # A counter, a gauge or a histogram.
    class Metric
      attr_reader :type, :name, :docstring, :buckets

      def initialize(type, name, docstring:, labels:, buckets: nil)
        @type = type
        @name = name
        @docstring = docstring
        @labels = labels.sort
        @buckets = buckets
        @store = Store.new(name, Client.config.data_store.settings)
      end

      def increment(by:, labels:) = @store.increment(labels: checked(labels), by:)
      def set(value, labels:) = @store.change({ **checked(labels), pid: Process.pid }) { value.to_f }

      # Each is a suffix to the name, the labels, and the value.
      def series
        return @store.all_values.map { |labels, value| ["", labels, value] } unless buckets

        @store.all_values.group_by { |labels, _| labels.except("le") }.flat_map do |labels, sums|
          histogram(labels, sums.to_h.transform_keys { |key| key["le"] })
        end
      end

      private

      def checked(labels) = labels.keys.sort == @labels ? labels : raise(ArgumentError, "#{name} takes #{@labels}")

      def histogram(labels, amounts)
        count = 0
        rows = [*buckets.map(&:to_s), "+Inf"].map { |le| ["_bucket", { **labels, "le" => le }, count += amounts[le]] }
        rows << ["_sum", labels, amounts["sum"]] << ["_count", labels, count]
      end
    end

    # The metrics, by name.
    class Registry < Hash
      alias get fetch

      %i[counter gauge histogram].each do |type|
        define_method(type) { |name, **options| self[name] = Metric.new(type, name, **options) }
      end
    end

    module Formats
      # Prometheus's text format.
      module Text
        def self.marshal(registry)
          registry.map do |name, metric|
            lines = metric.series.map do |suffix, labels, value|
              "#{name}#{suffix}{#{labels.map { |key, text| "#{key}=#{text.inspect}" }.join(',')}} #{value}\n"
            end
            "# TYPE #{name} #{metric.type}\n# HELP #{name} #{metric.docstring}\n#{lines.join}"
          end.join
        end
      end
    end
  end
end
