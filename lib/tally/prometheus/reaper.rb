# frozen_string_literal: true

module Tally
  class Prometheus
    # Clears up after processes that have ended. The gem's DirectFileStore keeps a file for each metric and process, and
    # removes none, so a killed worker's gauges would stay for ever, and each fork would make scrapes slower.
    class Reaper
      # Keeps a scrape from running while counts move between files. It would miss them, and Prometheus would take the
      # fall for a restart.
      module Locking
        def all_values = with_directory_lock(File::LOCK_SH) { super }

        def with_directory_lock(kind)
          File.open(store_settings.fetch(:dir)) do |directory|
            directory.flock(kind)
            yield
          ensure
            # Closing would not unlock it if a child has been forked meanwhile.
            directory.flock(File::LOCK_UN)
          end
        end
      end

      def initialize
        @stores = {}
      end

      # `metric` is the gem's. Only the files of those that are watched are touched.
      def watch(metric)
        store = metric.instance_variable_get(:@store)
        @stores[metric] = store.extend(Locking) if store.respond_to?(:store_settings)
        nil
      end

      # Adds what dead processes counted to this one's files, and removes theirs.
      def reap
        @stores.each do |metric, store|
          directory = store.store_settings.fetch(:dir)
          Dir.glob("metric_#{metric.name}___*.bin", base: directory) do |name|
            next if alive?(name[/(\d+)\.bin\z/, 1].to_i)

            path = File.join(directory, name)
            store.with_directory_lock(File::LOCK_EX) { inherit(store, path, metric.type != :gauge) }
          end
        end
        nil
      end

      private

      def alive?(pid)
        Process.kill(0, pid).positive?
      rescue Errno::ESRCH, Errno::EPERM => e
        e.is_a?(Errno::EPERM)
      end

      # Of several workers that try at once, only the first finds the file, and takes its counts.
      def inherit(store, path, is_cumulative)
        require "uri"
        counts = is_cumulative ? read(path) : []
        File.unlink(path)
        counts.each { |key, by| store.increment(labels: URI.decode_www_form(key).to_h.transform_keys(&:to_sym), by:) }
        nil
      rescue Errno::ENOENT
        nil
      end

      def read(path)
        file = ::Prometheus::Client::DataStores::DirectFileStore::FileMappedDict.new(path, true)
        file.all_values
      ensure
        file&.close
      end
    end
  end
end
