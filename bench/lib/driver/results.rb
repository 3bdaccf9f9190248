# frozen_string_literal: true

require "json"

module Driver
  # Every run's figures, by case and peer, and the statistics taken from them. A figure that is missing is nil.
  class Results
    # `paired` holds the runs that were made in turns, and `runs` the plain ones.
    attr_reader :about, :runs, :paired

    def self.load(path) = new(**JSON.load_file(path, symbolize_names: true))

    def self.median(values) = values.empty? ? nil : values.sort.then { |v| (v[(v.size - 1) / 2] + v[v.size / 2]) / 2.0 }

    def self.quotient(top, bottom) = (top.fdiv(bottom) if top && bottom&.positive?)

    # Nil unless every value is there: a mean that quietly leaves out a failed case would flatter.
    def self.geometric_mean(values) = (values.reduce(:*)**(1.0 / values.size) if values.any? && values.all?)

    def initialize(about:, runs: [], paired: [])
      @about = about
      @runs = runs
      @paired = PairedResults.new(about:, runs: paired, paired: nil) if paired
    end

    def add(name, peer, figures) = runs << { case: name, peer:, **figures }

    def save(path) = File.write(path, JSON.generate({ about:, runs:, paired: paired.runs }))

    def cases = runs.map { |run| run[:case] }.uniq

    def peers = runs.map { |run| run[:peer] }.uniq

    def pairs = cases.product(peers).select { |name, peer| of(name, peer).any? }

    def of(name, peer) = runs.select { |run| run[:case] == name && run[:peer] == peer && !run[:error] }

    def values(name, peer, key) = of(name, peer).filter_map { |run| run[key] }

    def median(name, peer, key) = Results.median(values(name, peer, key))

    # Half the range of the runs, as a fraction of their median.
    def spread(name, peer, key)
      values = values(name, peer, key)
      Results.quotient((values.max - values.min) / 2.0, Results.median(values)) if values.size > 1
    end

    def ratio(name, key, peer = "tally", base = "default")
      Results.quotient(median(name, peer, key), median(name, base, key))
    end

    def mean_ratio(key, peer = "tally", base = "default", over: cases)
      Results.geometric_mean(over.map { |name| ratio(name, key, peer, base) })
    end

    # What a peer is compared with: the default with the same modifiers if that ran, otherwise the first peer.
    def base_of(peer) = [peer.sub(/\A[^+]*/, "default"), peers.first].find { |base| peers.include?(base) }

    def failures
      all = runs + paired.runs
      crashes = all.select { |run| run[:error] }.map { |run| "#{run[:case]} under #{run[:peer]}: #{run[:error]}" }
      answers = all.select { |run| run[:answer] && !run[:peer].include?("/") }.group_by { |run| run[:case] }
      crashes + answers.filter_map do |name, same|
        "#{name}: the answers differ between runs" if same.uniq { |run| run[:answer] }.size > 1
      end
    end
  end

  # Runs that were made in turns. Only those of one round met the same noise, so ratios are taken within rounds.
  class PairedResults < Results
    # The first peer runs twice in each round, the second time under this name.
    def self.twin_of(peer) = "#{peer} again"

    def twin = PairedResults.twin_of(peers.first)

    def ratio(name, key, peer = "tally", base = "default") = Results.median(ratios(name, key, peer, base))

    # How far the first peer was from its twin in the median round, as a fraction: what the noise alone can do.
    def noise(name, key) = Results.median(ratios(name, key, twin, peers.first).map { |ratio| (ratio - 1).abs })

    def base_of(peer) = peer == twin ? peers.first : super

    private

    def ratios(name, key, peer, base)
      bases = of(name, base).to_h { |run| run.values_at(:round, key) }
      of(name, peer).filter_map { |run| Results.quotient(run[key], bases[run[:round]]) }
    end
  end
end
