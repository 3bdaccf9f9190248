# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # Allocation from several Ractors at once.
  class Ractors < Suite
    named "ractors", "the same allocations shared among 1, 2 and 8 Ractors"

    JOBS = [1, 2, 8].to_h { |count| ["ractors-#{count}", Job.of("programs/ractors.rb", ractors: count)] }.freeze

    private

    def measure = compare(chosen(JOBS), peers("default", "tally"), runs: 3)

    def present
      report.medians({ **COSTS, "CPU s" => :cpu_s })
      report.ratios(COSTS)
      results.cases.each { |name| report.at_most("#{name}: wall time", results.ratio(name, :wall_s), 1.0) }
    end
  end
end
