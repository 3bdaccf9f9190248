# frozen_string_literal: true

# Asciidoctor converting a manual to HTML. One step is one document of twelve sections.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "asciidoctor"

SECTIONS = 12

def section(seed)
  <<~ASCIIDOC
    == Part #{seed}: #{Words.sentence(seed, 3)}

    #{Words.sentence(seed, 30)} *#{Words.word(seed)}* and _#{Words.word(seed + 1)}_ in {product}, with `code`.
    #{Words.sentence(seed + 1, 30)}.footnote:[#{Words.sentence(seed, 5)}]

    #{Array.new(5) { |i| "* #{Words.sentence(seed + i, 6)}" }.join("\n")}

    NOTE: #{Words.sentence(seed + 2, 12)}

    |===
    #{Array.new(4) { |i| "| #{Words.word(seed + i)} | #{i} | #{Words.sentence(i, 4)}" }.join("\n")}
    |===

    [source,ruby]
    puts "#{Words.sentence(seed, 4)}" if a < b

  ASCIIDOC
end

documents = Array.new(8) { |i| "= Manual\n:toc:\n\n#{Array.new(SECTIONS) { |j| section((i * SECTIONS) + j) }.join}" }

figures = Program.measure(220, warmup: 20) do |index|
  html = Asciidoctor.convert(documents[index % documents.size], attributes: { "product" => "edition #{index}" })
  Program.check("sections", html.scan("<h2 ").size, SECTIONS)
  Program.check("substitutions", html.scan("in edition #{index},").size, SECTIONS)
  html.sum
end
Program.report(figures)
