# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # Whether RSS settles. Nothing is timed, so this needs no quiet machine.
  class Long < Suite
    named "long", "twenty minutes of the large Rails workload (--cap shortens it)"

    SECONDS = 1200
    # "Flat": the last quarter's mean against the third's.
    FLAT = 1.02

    private

    def measure
      seconds = options.cap || SECONDS
      job = WORKLOADS["rails"].with(trace: seconds / 600.0).with_arguments(seconds:)
      compare({ "rails" => job }, peers("tally"), runs: 1)
    end

    def present
      report.medians({ **COSTS, "Requests" => :steps, "Majors" => :majors, **LATENCIES })
      plot(:rss, :rss_trace)
      quarters = results.pairs.to_h { |name, peer| [peer, quarters(results.values(name, peer, :rss_trace).first)] }
      report.table(["Mean RSS, MB", "First quarter", "Second", "Third", "Last"], quarters.map(&:flatten))
      _, _, third, last = quarters["tally"]
      report.at_most("RSS, last quarter over third", Results.quotient(last, third), FLAT)
    end

    def quarters(trace)
      Array.new(4) do |quarter|
        part = trace[(trace.size * quarter / 4)...(trace.size * (quarter + 1) / 4)]
        Results.quotient(part.sum(&:last), part.size)
      end
    end
  end
end
