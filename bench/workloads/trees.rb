# frozen_string_literal: true

# Short-lived binary trees beside a kept one of a million nodes. One step is some 32,000 nodes, in trees of one depth.
require_relative "../lib/program"

def tree(depth) = depth.zero? ? [nil, nil] : [tree(depth - 1), tree(depth - 1)]

def nodes(tree) = tree[0] ? 1 + nodes(tree[0]) + nodes(tree[1]) : 1

DEPTHS = [4, 6, 8, 10, 12, 14].freeze
kept_depth = Math.log2(Program.scaled(2**19)).floor
kept = tree(kept_depth)

figures = Program.measure(1200, warmup: 12) do |index|
  depth = DEPTHS[index % DEPTHS.size]
  (1 << (14 - depth)).times { Program.check("nodes", nodes(tree(depth)), (2 << depth) - 1) }
end
Program.check("kept nodes", nodes(kept), (2 << kept_depth) - 1)
Program.report(figures)
