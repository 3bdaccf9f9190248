# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # A first look, which fetches nothing.
  class Demo < Suite
    named "demo", "Prism parsing the standard library, side by side"

    FIGURES = { "Wall time, s" => :wall_s, "GC time, s" => :gc_s, "Peak memory, MB" => :peak_mb,
                "Slowest file, ms" => :max_ms, "Collections" => :collections }.freeze

    private

    def measure = compare(WORKLOADS.slice("prism"), peers("default", "tally"), runs: 3)

    def present
      report.paragraph("Prism parses Ruby's standard library three times and keeps the trees. " \
                       "Medians of #{results.of("prism", "tally").size} runs:")
      rows = FIGURES.map do |title, key|
        [title, *results.peers.map { |peer| report.with_spread("prism", peer, key) }, results.ratio("prism", key)]
      end
      report.table(["", *results.peers, "tally / default"], rows)
    end
  end
end
