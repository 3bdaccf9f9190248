# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # Step latency through three majors, and tally's own pauses beside it.
  class Pauses < Suite
    named "pauses", "heaps of 100 MB to 4 GB in three shapes, a job worker and Rails, through three majors"

    SHAPES = %w[array hash tree].freeze
    # Megabytes, and the cap in seconds.
    SIZES = { "100MB" => [100, 10], "1GB" => [1024, 25], "4GB" => [4096, 40] }.freeze
    JOBS = {
      **SIZES.to_a.product(SHAPES).to_h do |(size, (mb, cap)), shape|
        ["#{shape}-#{size}", Job.of("programs/heap.rb", shape:, mb:, cap:)]
      end,
      "jobs" => Job.of("programs/jobs.rb", cap: 10), "rails" => WORKLOADS["rails"].with_arguments(cap: 20)
    }.freeze
    # No major is long enough to be sliced at this target.
    UNSLICED = "tally+TALLY_PAUSE_TARGET=60s"
    UNSLICED_CASES = %w[array-100MB hash-100MB tree-100MB tree-1GB].freeze
    TARGET_MS = 2
    OWN = { "Minors and slices" => :marking_pauses, "Their p99 ms" => :marking_p99_ms, "Of minors" => :minor_p99_ms,
            "Sweep steps" => :sweep_pauses, "Sweep p99 ms" => :sweep_p99_ms, "Whole majors" => :full_pauses }.freeze

    private

    def measure
      chosen(JOBS).each do |name, job|
        own = [*("default" unless name.end_with?("4GB")), "tally", *(UNSLICED if UNSLICED_CASES.include?(name))]
        compare({ name => through_majors(job, 3) }, peers(*own), runs: 1)
      end
    end

    def through_majors(job, majors) = job.with_arguments(majors:, timeline: 1, cap: options.cap || job.arguments[:cap])

    def present
      latencies
      plot(:latency, :curve)
      against_default
      against_base if results.peers.include?("base")
      own_pauses
      against_unsliced
    end

    def latencies
      report.medians({ **COSTS, "Steps" => :steps, "Majors" => :majors, **LATENCIES })
      report.medians(TIMELINE)
      report.medians(OWN, peers: results.peers - ["default"])
      capped = results.runs.select { |run| run[:capped] }
      return if capped.empty?

      report.paragraph("Stopped by the time cap: " \
                       "#{capped.map { |run| "#{run[:case]} under #{run[:peer]} (#{run[:majors]} majors begun)" }
                                .join(", ")}.")
    end

    def against_default
      { "array-1GB" => 0.05, "tree-1GB" => 0.05, "hash-1GB" => 0.5, "rails" => 0.3 }.each do |name, limit|
        report.at_most("#{name}: longest step", across_majors(name, :max_ms), limit)
      end
      LATENCIES.first(3).each { |title, key| report.at_most("jobs: #{title}", across_majors("jobs", key), 1.1) }
      report.at_most("rails: p99", across_majors("rails", :p99_ms), 1.0)
      report.at_most("rails: p99.9", across_majors("rails", :p999_ms), 1.0)
    end

    def against_base
      results.cases.grep(/1GB|rails/).each do |name|
        report.at_most("#{name}: longest step, over base", across_majors(name, :max_ms, "base"), 1.5)
      end
    end

    # A run that the cap stopped before tally's first major had ended would flatter it.
    def across_majors(name, key, base = "default")
      return unless results.of(name, "tally").all? { |run| !run[:capped] || run[:majors] > 1 }

      results.ratio(name, key, "tally", base)
    end

    def own_pauses
      p99 = ->(name) { results.median(name, "tally", :marking_p99_ms) }
      (JOBS.keys - ["rails"]).each do |name|
        report.at_most("#{name}: p99 of minors and slices, ms", p99.call(name), 2 * TARGET_MS)
      end
      SHAPES.each do |shape|
        growth = Results.quotient(p99.call("#{shape}-4GB"), p99.call("#{shape}-100MB"))
        report.at_most("#{shape}: that p99, 4 GB over 100 MB", growth, 2)
      end
    end

    # Two peers take different numbers of steps to get through their majors.
    def per_step(name, figure, base = "default")
      Results.quotient(*[figure, :steps].map { |key| results.ratio(name, key, "tally", base) })
    end

    def against_unsliced
      UNSLICED_CASES.each do |name|
        report.at_most("#{name}: GC time per step, over unsliced", per_step(name, :gc_s, UNSLICED), 1.1)
        report.at_most("#{name}: peak RSS, over unsliced", results.ratio(name, :peak_mb, "tally", UNSLICED), 1.1)
      end
    end
  end

  # The pauses that no slicing can shorten.
  class Indivisible < Pauses
    named "indivisible", "pauses beside a long mark function, a large WeakMap, bulk stores and many fibers"

    KINDS = %w[nothing mark-function weak-map bulk-store fibers].freeze

    private

    def measure
      jobs = KINDS.to_h { |kind| [kind, through_majors(Job.of("programs/indivisible.rb", with: kind, cap: 4), 2)] }
      compare(chosen(jobs), peers("default", "tally"), runs: 1)
    end

    def present
      report.paragraph("At full size the mark function, the WeakMap and the array each hold a million objects, " \
                       "and there are 10,000 fibers.")
      latencies
      report.at_most("weak-map: p99 of minors, ms", results.median("weak-map", "tally", :minor_p99_ms), 2 * TARGET_MS)
      report.at_most("fibers: p99 of minors and slices, ms", results.median("fibers", "tally", :marking_p99_ms),
                     2 * TARGET_MS)
      report.at_most("fibers: GC time per step", per_step("fibers", :gc_s), 0.25)
    end
  end
end
