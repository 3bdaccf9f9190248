# frozen_string_literal: true

require_relative "../lib/driver/suite"

module Driver
  # A first look, which fetches nothing.
  class Demo < Suite
    named "demo", "a service with a large cache, side by side"

    FIGURES = { "Time for the requests, s" => :wall_s, "Of which in GC, s" => :gc_s, "Slowest request, ms" => :max_ms,
                "Peak memory, MB" => :peak_mb }.freeze

    private

    def measure = compare({ "service" => Job.of("programs/service.rb") }, peers("default", "tally"), runs: 1)

    def present
      report.paragraph("A service with a cache of 150 MB answers requests.\n" \
                       "It spends more time in GC than most; docs/benchmarks.md has real servers.")
      rows = FIGURES.map do |title, key|
        [title, *results.peers.map { |peer| report.with_spread("service", peer, key) }, results.ratio("service", key)]
      end
      report.table(["", *results.peers, "tally / default"], rows)
    end
  end
end
