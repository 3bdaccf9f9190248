# frozen_string_literal: true

require "tmpdir"
require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # What monitoring agents call on every request.
  class Reads < Suite
    named "reads", "the cost of GC.stat and GC.total_time, on heaps of 20 and 200 MB"

    CALLS = { count: "GC.stat(:count)", allocated: "GC.stat(:total_allocated_objects)", hash: "GC.stat(hash)",
              total_time: "GC.total_time" }.freeze
    JOBS = [20, 200].to_h { |mb| ["#{mb}MB", Job.of("programs/reads.rb", mb:)] }.freeze
    # "Does not slow down", with room for noise. A cost that followed the heap would be ten times as much.
    SAME = 1.2

    private

    def measure = compare(chosen(JOBS), peers("default", "tally"), runs: 3)

    def present
      report.medians(CALLS.to_h { |key, call| ["#{call}, ns", :"#{key}_ns"] })
      CALLS.each do |key, call|
        objects = JOBS.keys.flat_map { |name| results.values(name, "tally", :"#{key}_objects") }
        report.at_most("#{call}: objects allocated", objects.max, 0)
        report.at_most("#{call}: time", JOBS.keys.filter_map { |name| results.ratio(name, :"#{key}_ns") }.max, 1.5)
        small, large = JOBS.keys.map { |name| results.median(name, "tally", :"#{key}_ns") }
        report.at_most("#{call}: time, 200 MB over 20 MB", Results.quotient(large, small), SAME)
      end
    end
  end

  # What measuring costs, on the workloads that collect most often.
  class Overhead < Suite
    named "overhead", "the cost of timing, and of the profiler and the log together"

    LIMITS = { "timing" => 1, "logging" => 2 }.freeze

    private

    def measure
      Dir.mktmpdir("tally-bench") do |directory|
        jobs = chosen(WORKLOADS.slice("json", "liquid")).to_a.product(LIMITS.keys).to_h do |(name, job), toggle|
          ["#{name}, #{toggle}", job.with_arguments(toggle:, log: File.join(directory, "%p.jsonl"))]
        end
        compare(jobs, peers("tally"), runs: 1)
      end
    end

    def present
      results.cases.each do |name|
        extra, error = %i[overhead_percent error_percent].map { |key| results.median(name, "tally", key) }
        report.at_most("#{name}: extra wall time, %", extra, LIMITS.fetch(name.split.last), error:)
      end
    end
  end
end
