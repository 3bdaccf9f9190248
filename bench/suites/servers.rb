# frozen_string_literal: true

require_relative "../lib/driver/paired_suite"

module Driver
  # Threaded servers as they are deployed.
  class Servers < PairedSuite
    named "servers", "Puma and Sidekiq on Rails, with PostgreSQL and Redis"

    private

    def measure = compare_and_pair(chosen(SERVERS), peers("default", "tally"), plain: 3, paired: 3)

    def present_plain
      super
      results.cases.each { |name| report.at_most("#{name}: peak RSS", results.ratio(name, :peak_mb), 1.0) }
      return unless (requests = results.median("puma", "tally", :steps))

      report.paragraph("Puma's p99.9 is its slowest request: --size 4 sends over a thousand.") if requests < 1000
      report.at_most("puma: p99", results.ratio("puma", :p99_ms), 1.0)
      report.at_most("puma: p99.9", results.ratio("puma", :p999_ms), 1.0)
    end

    def paired_limits(_name) = { gc_s: 0.5, cpu_s: 0.95 }
  end

  # Smaller programs whose data has the same middling life.
  class InFlight < PairedSuite
    named "in-flight", "a fiber server, Nokogiri in threads, protobuf in a cache, and a ring of large strings"

    PLAIN_LIMITS = { "protobuf" => { p999_ms: 1.1 }, "fibers" => { peak_mb: 1.0, p99_ms: 0.5 } }.freeze

    private

    def measure = compare_and_pair(chosen(IN_FLIGHT), peers("default", "tally"), plain: 3, paired: 1)

    def present_plain
      super
      PLAIN_LIMITS.slice(*results.cases).each do |name, limits|
        limits.each { |key, limit| report.at_most("#{name}: #{key}", results.ratio(name, key), limit) }
      end
    end

    def paired_limits(name) = name == "fibers" ? { gc_s: 0.4 } : super
  end
end
