# frozen_string_literal: true

# Two Ractors read a shareable heap of mb=N, and keep making shareable objects, which only a global collection frees.
# A step is one round of either's work.
require_relative "../lib/program"

Warning[:experimental] = false
ROW_BYTES = 160
ROWS_PER_PAGE = 1000
PAGES = Array.new(Program.scaled(Program.number(:mb, 500) * (2**20) / ROW_BYTES / ROWS_PER_PAGE)) do |page|
  Ractor.make_shareable(Array.new(ROWS_PER_PAGE) { |row| [page, "row #{row}", [row]] })
end.freeze
Ractor.make_shareable(PAGES)
ROUNDS = Program.scaled(30_000)

def work(round)
  rows = PAGES[round % PAGES.size].first(100).map { |_, name, numbers| ["#{name}!", numbers.sum] }
  Ractor.make_shareable(rows).sum(&:last)
end

GC.start
histograms = nil
figures = Program::Meter.measure do
  ractors = Array.new(2) do
    Ractor.new do
      ROUNDS.times.with_object(Program::Histogram.new) do |round, histogram|
        start = Program.now
        Program.check("a round's sum", work(round), 4950)
        histogram.record(Program.now - start)
      end
    end
  end
  histograms = ractors.map { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
end
Program.report(figures.merge(histograms.max_by(&:max).figures))
