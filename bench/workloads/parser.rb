# frozen_string_literal: true

# The parser gem, on which RuboCop is built, reading the source of Rack. One step is one file.
require_relative "../lib/program"
require_relative "../libraries"
require "parser/ruby33"

paths = Dir.glob("#{File.dirname($LOAD_PATH.resolve_feature_path("rack").last)}/rack/**/*.rb")
sources = paths.map { |path| File.read(path, encoding: "UTF-8") }

def nodes(node) = node.is_a?(Parser::AST::Node) ? [node, *node.children.flat_map { |child| nodes(child) }] : []

figures = Program.measure(250, warmup: 20) do |index|
  all = nodes(Parser::Ruby33.parse(sources[index % sources.size]))
  methods = all.select { |node| node.type == :def }
  Program.check("names", methods.map { |node| node.location.name.source.to_sym }, methods.map { _1.children.first })
  all.size
end
Program.report(figures)
