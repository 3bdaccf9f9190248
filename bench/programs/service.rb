# frozen_string_literal: true

# A service with a cache of 150 MB. One step is a request, which updates 20 entries and renders some JSON.
require_relative "../lib/records"
require_relative "../lib/words"
require "json"

cache = Records.new(150)
figures = Program.measure(40_000) do |request|
  cache.churn(20)
  JSON.generate(Array.new(20) { |i| { id: request + i, title: Words.sentence(i, 3) } }).size
end
cache.check
Program.report(figures)
