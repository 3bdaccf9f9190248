# frozen_string_literal: true

# Protobuf messages decoded into a cache of 20,000 that drops the least recently used. Each message has an arena
# of malloc's. One step looks up 20 keys, of which about half are missing.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "google/protobuf"

LINES = 12

pool = Google::Protobuf::DescriptorPool.generated_pool
pool.build do
  add_file("invoice.proto", syntax: :proto3) do
    add_message("Line") do
      optional :title, :string, 1
      optional :cents, :int64, 2
    end
    add_message("Invoice") do
      optional :number, :int64, 1
      optional :note, :string, 2
      repeated :lines, :message, 3, "Line"
    end
  end
end
Line = pool.lookup("Line").msgclass
Invoice = pool.lookup("Invoice").msgclass

encoded = Array.new(256) do |number|
  lines = Array.new(LINES) { |line| { title: Words.sentence(number + line, 6), cents: number + line } }
  Invoice.encode(Invoice.new(number:, note: Words.sentence(number, 40), lines:))
end
capacity = Program.scaled(20_000)
cache = {}
random = Random.new(1)

figures = Program.measure(8000, warmup: 2000) do
  20.times.sum do
    key = random.rand(2 * capacity)
    number = key % encoded.size
    invoice = cache[key] = cache.delete(key) || Invoice.decode(encoded[number])
    cache.shift if cache.size > capacity
    line = invoice.lines[key % LINES]
    Program.check("invoice", [invoice.number, line.cents], [number, number + (key % LINES)])
    line.title.size
  end
end
Program.report(figures)
