# frozen_string_literal: true

# Ten threads that each parse a page with Nokogiri, hold the document and its links while they wait, and read them.
# One step hands out a page and takes the result of the one handed out ten steps before.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "nokogiri"

THREADS = 10
ROWS = 2000
WAIT_S = 0.005

def scrape(page)
  document = Nokogiri::HTML4(page)
  links = document.css("a").to_a
  sleep WAIT_S
  Program.check("sum", links.sum { |link| Integer(link["href"].delete_prefix("/")) }, ROWS * (ROWS - 1) / 2)
  links.sum { |link| link.text.size }
end

kept = Array.new(Program.scaled(1_000_000)) { |i| "kept string #{i}" }
pages = Array.new(8) do |page|
  rows = Array.new(ROWS) { |n| %(<tr><td><a href="/#{n}">#{Words.sentence(page + n, 12)}</a><td>#{n}) }
  "<html><body><table>#{rows.join}</table></body></html>"
end

Thread.abort_on_exception = true
desks = Array.new(THREADS) { [Thread::Queue.new, Thread::Queue.new([0])] }
workers = desks.map do |inbox, outbox|
  Thread.new do
    while (page = inbox.pop)
      outbox << scrape(page)
    end
  end
end

figures = Program.measure(300, warmup: 20) do |index|
  inbox, outbox = desks[index % THREADS]
  outbox.pop.tap { inbox << pages[index % pages.size] }
end
desks.map(&:first).each(&:close)
workers.each(&:join)
Program.check("kept string", kept.last, "kept string #{kept.size - 1}")
Program.report(figures)
