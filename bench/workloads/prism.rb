# frozen_string_literal: true

# Prism parsing the host's standard library three times, keeping the latest tree of each file. One step is one file.
require_relative "../lib/program"
require "prism"
require "rbconfig"

def shape(node) = node.compact_child_nodes.sum(node.type.size + node.location.length) { |child| shape(child) }

paths = Dir.glob("#{RbConfig::CONFIG["rubylibdir"]}/**/*.rb")
paths = paths.sample(Program.scaled(paths.size), random: Random.new(1))
sources = paths.map { |path| File.read(path, encoding: "UTF-8") }
trees = Array.new(sources.size)

figures = Program.measure(3 * sources.size / Program.number(:size, 1)) do |index|
  result = Prism.parse(sources[index % sources.size])
  Program.check("parsed", result.success?)
  trees[index % trees.size] = result.value
  result.value.location.length
end
(0...trees.size).step(8) { |i| Program.check(paths[i], shape(trees[i]), shape(Prism.parse(sources[i]).value)) }
Program.report(figures)
