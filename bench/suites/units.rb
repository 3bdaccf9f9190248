# frozen_string_literal: true

require_relative "../lib/driver/suite"

module Driver
  # The collector's smallest jobs, one at a time.
  class Units < Suite
    named "units", "the cost of one allocation, barrier, marked object and swept object"

    FIGURES = {
      "Allocating an empty array, less GC time" => :allocation_ns, "GC time for one that dies young" => :short_lived_ns,
      "Barrier, young parent" => :young_barrier_ns, "Barrier, old parent and child" => :old_barrier_ns,
      "Barrier, old parent and young child, repeated" => :old_to_young_barrier_ns,
      "GC.start, for each live node of a tree" => :marked_ns, "GC.start, for each dead array" => :swept_ns
    }.freeze

    private

    def measure
      all = peers("default", "tally")
      all.each { |peer| System.need_instruments(peer.ruby) }
      compare({ "units" => Job.of("programs/units.rb") }, all, runs: 3)
    end

    def present
      rows = FIGURES.map do |title, key|
        [title, *results.peers.map { |peer| report.with_spread("units", peer, key) }, results.ratio("units", key)]
      end
      report.table(["Nanoseconds", *results.peers, "tally / default"], rows)
    end
  end
end
