# frozen_string_literal: true

module Driver
  # A suite's results as Markdown, with columns aligned so that it reads as well in a terminal.
  class Report
    VERDICTS = { true => "met", false => "MISSED", nil => "within the noise" }.freeze

    attr_reader :results

    def initialize(results)
      @results = results
      @blocks = []
      @targets = []
    end

    def paragraph(text) = @blocks << text

    def table(header, rows)
      return if rows.empty?

      cells = [header, *rows].map { |row| row.map { |cell| show(cell).gsub("|", "\\|") } }
      widths = cells.transpose.map { |column| column.map(&:size).max }
      cells.insert(1, widths.map { |width| "-" * width })
      paragraph(cells.map { |row| "| #{row.zip(widths).map { |cell, width| cell.ljust(width) }.join(" | ")} |" }
                     .join("\n"))
    end

    # One row for each case and peer. `columns` maps headings to keys.
    def medians(columns, from: results, cases: from.cases, peers: from.peers)
      rows = (from.pairs & cases.product(peers)).map do |name, peer|
        [name, peer, *columns.values.map { |key| with_spread(name, peer, key, from:) }]
      end
      table(["Case", "Peer", *columns.keys], rows)
    end

    # One table for each peer but the first, with geometric means.
    def ratios(columns, from: results)
      from.peers.each do |peer|
        base = from.base_of(peer)
        next if base == peer

        rows = from.cases.map { |name| [name, *columns.values.map { |key| from.ratio(name, key, peer, base) }] }
        rows << ["geometric mean", *columns.values.map { |key| from.mean_ratio(key, peer, base) }]
        table(["#{peer} / #{base}", *columns.keys], rows)
      end
    end

    # With an `error`, a value that close to the limit is called neither met nor missed.
    def at_most(what, value, limit, error: nil)
      return target(what, value, "at most #{limit}") { value <= limit } unless value && error

      target(what, "#{show(value)} ±#{show(error)}", "at most #{limit}") do
        value <= limit if (value - limit).abs >= error
      end
    end

    def at_least(what, value, limit) = target(what, value, "at least #{limit}") { value >= limit }

    def with_spread(name, peer, key, from: results)
      spread = from.spread(name, peer, key)
      "#{show(from.median(name, peer, key))}#{" ±#{(spread * 100).round}%" if spread}"
    end

    # Three significant digits.
    def show(value)
      return value.nil? ? "-" : value.to_s unless value.is_a?(Float)
      return value.round.to_s if value.abs >= 100 || value == value.round

      format("%.#{(2 - Math.log10(value.abs).floor).clamp(0, 6)}f", value)
    end

    def finish
      table(%w[Figure Measured Target Verdict], @targets)
      "#{@blocks.join("\n\n")}\n"
    end

    private

    def target(what, value, goal)
      verdict = value.nil? ? "not measured" : VERDICTS.fetch(yield)
      @targets << [what, value, goal, verdict]
    end
  end
end
