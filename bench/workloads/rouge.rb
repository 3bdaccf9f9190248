# frozen_string_literal: true

# Rouge highlighting Ruby files from the host's standard library as HTML. One step is one file of 2 to 12 KB.
require_relative "../lib/program"
require_relative "../libraries"
require "rouge"

paths = Dir.glob("#{RbConfig::CONFIG["rubylibdir"]}/**/*.rb").select { |path| File.size(path).between?(2000, 12_000) }
sources = paths.first(200).map { |path| File.read(path, encoding: "UTF-8") }
formatter = Rouge::Formatters::HTML.new

figures = Program.measure(400, warmup: 20) do |index|
  source = sources[index % sources.size]
  tokens = Rouge::Lexers::Ruby.new.lex(source).to_a
  Program.check("the tokens spell the source", tokens.map(&:last).join == source)
  formatter.format(tokens).sum
end
Program.report(figures)
