# frozen_string_literal: true

require_relative "../lib/driver/paired_suite"
require_relative "../lib/driver/workloads"

module Driver
  # Throughput, memory and step latency of whole programs.
  class Workloads < PairedSuite
    named "workloads", "the nine workloads under the default and tally (the suite run when none is named)"

    private

    def measure = compare_and_pair(chosen(WORKLOADS), peers("default", "tally"), plain: 5, paired: 1)

    def present_plain
      super
      floors
      targets if (%w[default tally] - results.peers).empty?
      against_base if (%w[base tally] - results.peers).empty?
    end

    def against_base
      (results.cases & %w[cache rails]).each do |name|
        report.at_most("#{name}: longest step, over base", results.ratio(name, :max_ms, "tally", "base"), 1.5)
      end
    end

    # The floor is what the wall time would be if collecting were free.
    def floors
      rows = results.pairs.map do |name, peer|
        [name, peer, *%i[collections majors marking_ms sweeping_ms process_gc_s].map { results.median(name, peer, _1) },
         floor(name, peer)]
      end
      report.table(["Case", "Peer", "Collections", "Majors", "Marking ms", "Sweeping ms", "GC s with set-up",
                    "Floor s"], rows)
      base = results.peers.first
      shares = results.cases.map { |name| Results.quotient(floor(name, base), results.median(name, base, :wall_s)) }
      report.paragraph("With no GC time at all, #{base} would take #{report.show(Results.geometric_mean(shares))} " \
                       "of its wall time, as a geometric mean over #{shares.size} cases.")
    end

    def floor(name, peer) = Results.median(results.of(name, peer).map { |run| run[:wall_s] - run[:gc_s] })

    def targets
      report.paragraph("The means cover only #{results.cases.join(", ")}.") if results.cases != WORKLOADS.keys
      gc_targets
      report.at_most("wall time, mean", results.mean_ratio(:wall_s), 0.88)
      (%w[default mmtk] & results.peers).each { |base| slowest(base) }
      memory_targets
      report.at_most("cache: longest step", results.ratio("cache", :max_ms), 0.05) if results.cases.include?("cache")
    end

    def version = results.about[:ruby][/\d+\.\d+/]

    def gc_targets
      report.at_most("GC time, mean", results.mean_ratio(:gc_s), version == "4.1" ? 0.7 : 0.5)
      report.at_most("GC time against tuned, mean", results.mean_ratio(:gc_s, "tally", "tuned"), 0.7)
      worst("GC time", 0.9) { |name| results.ratio(name, :gc_s) }
    end

    def slowest(base)
      worst("wall time against #{base}, less the spread", 1.0) do |name|
        noise = ["tally", base].sum { |peer| results.spread(name, peer, :wall_s).to_f }
        results.ratio(name, :wall_s, "tally", base)&.-(noise)
      end
    end

    def memory_targets
      large = results.cases.select { |name| results.median(name, "default", :peak_mb).to_f > 100 }
      report.at_most("peak RSS, mean", results.mean_ratio(:peak_mb), 1.15)
      report.at_most("peak RSS, mean of #{large.size} above 100 MB", results.mean_ratio(:peak_mb, over: large), 0.85)
      worst("peak MB above the default", 8) do |name|
        peaks = %w[tally default].map { |peer| results.median(name, peer, :peak_mb) }
        peaks.reduce(:-) if peaks.all?
      end
    end

    def worst(what, limit)
      name, value = results.cases.map { |each| [each, yield(each)] }.max_by { |_, v| v || Float::INFINITY }
      report.at_most("#{what}, worst (#{name})", value, limit)
    end
  end

  # The same, beside everything else that a user could run instead.
  class Peers < Workloads
    named "peers", "the same with the tuned default too, and MMTk if installed; add other Rubies by --with"

    private

    def measure
      mmtk = File.exist?(System.library_path("mmtk")) ? ["mmtk"] : []
      compare_and_pair(chosen(WORKLOADS), peers("default", "tally", "tuned", *mmtk), plain: 3, paired: 1)
    end

    def present
      super
      report.paragraph("MMTk: skipped.") unless results.peers.include?("mmtk")
    end
  end

  # Programs that played no part in tuning.
  class HeldOut < Workloads
    named "held-out", "eight real programs that are kept out of tuning"

    private

    def measure = compare_and_pair(chosen(HELD_OUT), peers("default", "tally"), plain: 3, paired: 1)

    def targets
      worst("GC time", 0.9) { |name| results.ratio(name, :gc_s) }
      slowest("default")
    end
  end

  # Rails as it is often deployed.
  class Deployed < Workloads
    named "deployed", "both Rails workloads with jemalloc preloaded, and with event hooks attached"

    private

    def measure
      compare(chosen(WORKLOADS.slice("rails", "rails-small")),
              peers("default+jemalloc", "tally+jemalloc", "default+hooks", "tally+hooks"), runs: 3)
    end

    def present
      report.medians({ **COSTS, **LATENCIES })
      report.ratios({ **COSTS, **LATENCIES })
    end
  end
end
