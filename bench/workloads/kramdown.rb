# frozen_string_literal: true

# kramdown converting Markdown to HTML. One step is one article of ten sections.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "kramdown"

SECTIONS = 10

def section(seed)
  <<~MARKDOWN
    ## #{Words.sentence(seed, 3)}

    #{Words.sentence(seed, 40)} **#{Words.word(seed)}**, [a link](/#{seed}) and `code`.

    #{Array.new(6) { |i| "#{i + 1}. #{Words.sentence(seed + i, 8)}" }.join("\n")}

    > #{Words.sentence(seed + 2, 15)}

    #{Array.new(4) { |i| "| #{Words.word(seed + i)} | #{i} | #{Words.sentence(i, 4)} |" }.join("\n")}

  MARKDOWN
end

articles = Array.new(8) { |i| Array.new(SECTIONS) { |j| section((i * SECTIONS) + j) }.join }

figures = Program.measure(250, warmup: 20) do |index|
  html = Kramdown::Document.new(articles[index % articles.size]).to_html
  Program.check("sections", %w[<h2 <ol> <table>].map { |tag| html.scan(tag).size }, [SECTIONS] * 3)
  html.sum
end
Program.report(figures)
