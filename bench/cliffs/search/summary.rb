# frozen_string_literal: true

require_relative "../../lib/driver/report"
require_relative "bound"

module Cliffs
  # Puts trials into words. Pairs of figures read default/tally.
  class Summary
    PERCENTILES = { "best" => 0, "p10" => 10, "p25" => 25, "median" => 50, "p75" => 75, "p90" => 90, "p99" => 99,
                    "worst" => 100 }.freeze

    def initialize
      @report = Driver::Report.new(nil)
    end

    # What is printed as each trial ends.
    def progress(trial) = "#{trial.plan.seed}: #{trial.plan}\n  #{verdict(trial)}: #{figures(trial)}"

    def finish(trials)
      cliffs = trials.select(&:cliff?).sort_by { |trial| -trial.badness }
      @report.paragraph("Cliffs, the worst first:") if cliffs.any?
      [*cliffs, *trials.select(&:unjudged).difference(cliffs)].each { |trial| @report.paragraph(details(trial)) }
      @report.table(["tally / default", "workloads", *PERCENTILES.keys, "out of bounds"], distribution(trials))
      name_seeds("Out of bounds at first, but not when run again", trials.select(&:doubtful?))
      name_seeds("Not judged, since the default failed", trials.select(&:unjudged))
      name_seeds("Cliffs", cliffs)
      @report.paragraph("#{cliffs.size} of #{trials.size} workloads are cliffs.")
      @report.finish
    end

    private

    def verdict(trial)
      return "CLIFF, failed" if trial.failure
      return "CLIFF, #{@report.show(trial.badness)} times the bound" if trial.cliff?
      return "NOT JUDGED" if trial.unjudged

      trial.doubtful? ? "within bounds when run again" : "within bounds"
    end

    def figures(trial)
      shown = trial.readings.select { |reading| reading.size >= trial.size || reading.exceeded? }
      error = trial.failure || trial.unjudged
      [*shown.map { |reading| figure(reading, trial.size) },
       *("at size #{trial.failed_size}, #{error.lines.first(2).map(&:strip).join(": ")}" if error)].join(", ")
    end

    def figure(reading, usual_size)
      bound = reading.bound
      text = "#{bound.name} #{both(reading, bound.key)} #{bound.unit}#{"!" if reading.exceeded?}"
      text += " (GC #{both(reading, :gc_s)})" if bound == CPU
      text += " (minors #{both(reading, :minors)}, majors #{both(reading, :majors)})" if bound == MEMORY
      reading.size == usual_size ? text : "#{text} at size #{reading.size}"
    end

    def both(reading, key) = reading.pair.map { |run| @report.show(run[key]) }.join("/")

    def details(trial)
      [progress(trial), *(trial.failure || trial.unjudged)&.gsub(/^/, "    ")&.chomp,
       "  replay: #{trial.runner.replay(trial.size)}", "  alone:  #{trial.runner.alone(trial.worst_size)}"].join("\n")
    end

    def distribution(trials)
      rows = BOUNDS.map do |bound|
        readings = trials.filter_map { |trial| trial.reading(bound) }
        row(bound.name, readings.map(&:ratio), readings.count(&:exceeded?))
      end
      gc_ratios = trials.filter_map { |trial| trial.reading(CPU)&.ratio(:gc_s) }
      [*rows, row("GC time", gc_ratios, nil)].compact
    end

    def row(name, ratios, exceeded)
      ratios = ratios.select(&:finite?).sort
      return if ratios.empty?

      [name, ratios.size, *PERCENTILES.values.map { |p| ratios[((ratios.size - 1) * p / 100.0).round] }, exceeded]
    end

    def name_seeds(what, trials)
      @report.paragraph("#{what}: --seeds #{trials.map { |trial| trial.plan.seed }.join(",")}") if trials.any?
    end
  end
end
