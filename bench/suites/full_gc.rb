# frozen_string_literal: true

require_relative "../lib/driver/suite"

module Driver
  # Collections that the program asks for, and waits for.
  class FullGc < Suite
    named "full-gc", "GC.start on 400 MB, 1 GB and 4 GB, and GC.compact on a sparse heap"

    JOBS = {
      **{ "400MB" => 400, "1GB" => 1024, "4GB" => 4096 }.transform_values { |mb| Job.of("programs/full_gc.rb", mb:) },
      "compact" => Job.of("programs/compact.rb")
    }.freeze

    private

    def measure
      chosen(JOBS).each do |name, job|
        compare({ name => job }, peers(*("default" unless name == "4GB"), "tally"), runs: 1)
      end
    end

    def present
      report.medians({ "In order, s" => :ordered_s, "ns an object" => :ordered_ns, "Shuffled, s" => :shuffled_s,
                       "Shuffled, ns an object" => :shuffled_ns }, cases: JOBS.keys - ["compact"])
      report.medians({ "GC.compact, s" => :compact_s, "Pages before" => :pages_before, "After" => :pages_after,
                       "Needed" => :pages_needed }, cases: ["compact"])
      %w[ordered shuffled].each do |order|
        report.at_most("GC.start on 1 GB, #{order}", results.ratio("1GB", :"#{order}_s"), 0.5)
        costs = %w[4GB 400MB].map { |name| results.median(name, "tally", :"#{order}_ns") }
        report.at_most("cost of an object, 4 GB over 400 MB, #{order}", Results.quotient(*costs), 1.3)
      end
      report.at_most("GC.compact: time", results.ratio("compact", :compact_s), 1.0)
      report.at_most("GC.compact: pages left over pages needed", results.median("compact", "tally", :excess), 1.2)
    end
  end
end
