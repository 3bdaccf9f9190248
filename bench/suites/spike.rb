# frozen_string_literal: true

require_relative "../lib/driver/suite"
require_relative "../lib/driver/workloads"

module Driver
  # Whether memory goes back to the system unasked.
  class Spike < Suite
    named "spike", "spike and recovery, of slots and of malloc buffers, with glibc and jemalloc"

    JOBS = %w[slots malloc].product([nil, 10_000]).to_h do |of, keep|
      [keep ? "#{of}-kept" : of, Job.of("programs/spike.rb", trace: 0.1, of:, **{ keep: }.compact)]
    end.freeze
    # These programs mostly sleep and nothing is timed, so several run at once, in about 4 GB.
    AT_ONCE = 8

    private

    def measure
      pairs = chosen(JOBS).to_a.product(peers("default", "tally", "default+jemalloc", "tally+jemalloc"))
      (pairs * rounds(1)).each_slice(AT_ONCE) do |batch|
        threads = batch.map { |(_, job), peer| Thread.new { execute(job, peer) } }
        batch.zip(threads) { |((name, _), peer), thread| keep(name, peer, thread.value) }
      end
    end

    def present
      report.medians({ "Before MB" => :before_mb, "Peak MB" => :peak_mb, "After MB" => :after_mb,
                       "Share returned" => :returned })
      plot(:rss, :rss_trace)
      JOBS.keys.product(%w[tally tally+jemalloc]).each do |name, peer|
        report.at_least("#{name}, #{peer}: share of the growth returned", results.median(name, peer, :returned),
                        name.end_with?("kept") ? 0.7 : 0.9)
      end
    end
  end

  # Whether giving memory back costs too much when it is soon needed again.
  class Sawtooth < Suite
    named "sawtooth", "100 MB built and dropped ten times"

    private

    def measure
      compare({ "sawtooth" => Job.of("programs/sawtooth.rb", trace: 0.05) }, peers("default", "tally"), runs: 1)
    end

    def present
      columns = { "CPU s" => :cpu_s, "GC s" => :gc_s, "Peak MB" => :peak_mb, "Page faults" => :page_faults }
      report.medians(columns)
      report.ratios(columns)
      plot(:rss, :rss_trace)
    end
  end
end
