# frozen_string_literal: true

# Nokogiri parsing a page, searching it, editing it and printing it. One step is one page.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "nokogiri"

ROWS = 60

pages = Array.new(8) do |page|
  rows = Array.new(ROWS) do |row|
    %(<tr class="row"><td><a href="/#{row}">#{Words.sentence(page + row, 4)}</a></td><td class="n">#{row}</td></tr>)
  end
  "<!DOCTYPE html><html><head><title>#{page}</title></head><body><table>#{rows.join}</table></body></html>"
end

figures = Program.measure(1200, warmup: 50) do |index|
  document = Nokogiri::HTML5(pages[index % pages.size])
  Program.check("sum", document.css("tr.row td.n").sum { |cell| Integer(cell.text) }, ROWS * (ROWS - 1) / 2)
  document.css("a").each do |link|
    link["href"] = "#{link["href"]}?from=#{index}"
    link.add_next_sibling(document.create_element("em", link.text.upcase))
  end
  html = document.to_html
  Program.check("edits", html.scan("?from=#{index}\"").size, ROWS)
  html.sum
end
Program.report(figures)
