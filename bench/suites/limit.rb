# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # Running under TALLY_MEMORY_LIMIT, set as a multiple of the live data's footprint.
  class Limit < Suite
    named "limit", "the cache and strings workloads with a limit of 1.3 and 0.7 times their live footprint"

    JOBS = WORKLOADS.slice("cache", "strings").transform_values { |job| job.with(trace: 0.05) }.freeze
    LIMITS = { "unlimited" => nil, "1.3x live" => 1.3, "0.7x live" => 0.7 }.freeze

    private

    def measure
      chosen(JOBS).each do |name, job|
        footprint = execute(job.with_arguments(footprint: 1), peer("tally"))
        next keep(name, peer("tally"), footprint) if footprint[:error]

        rounds(1).times { LIMITS.each { |label, factor| limited(name, job, label, footprint[:live_mb], factor) } }
      end
    end

    def limited(name, job, label, live_mb, factor)
      limit_mb = live_mb * factor if factor
      tally = peer("tally", "TALLY_MEMORY_LIMIT" => limit_mb ? (limit_mb * (2**20)).round.to_s : "off")
      keep(name, tally, execute(job, tally).merge(live_mb:, limit_mb:), label:)
    end

    def present
      report.medians({ "Live MB" => :live_mb, "Limit MB" => :limit_mb, **COSTS, "Max ms" => :max_ms })
      plot(:rss, :rss_trace)
      results.cases.each do |name|
        peak, limit = %i[peak_mb limit_mb].map { |key| results.median(name, "1.3x live", key) }
        report.at_most("#{name}, 1.3x live: peak RSS over the limit", Results.quotient(peak, limit), 1.05)
        { "1.3x live" => 1.5, "0.7x live" => 2.5 }.each do |label, most|
          report.at_most("#{name}, #{label}: wall time", results.ratio(name, :wall_s, label, "unlimited"), most)
        end
      end
    end
  end
end
