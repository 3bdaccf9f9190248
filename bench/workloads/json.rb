# frozen_string_literal: true

# Parsing orders, regrouping them by customer and printing the result. One step is one document.
require_relative "../lib/program"
require_relative "../lib/words"
require "json"

def order(id)
  items = Array.new(4) { |i| { sku: "SKU-#{id}-#{i}", name: Words.sentence(id + i, 3), count: i + 1, cents: id + i } }
  { id:, customer: { name: "customer #{id % 17}", city: Words.word(id) }, note: Words.sentence(id, 12), items: }
end

def reshape(orders)
  orders.group_by { |order| order["customer"]["name"] }.map do |name, own|
    lines = own.flat_map do |order|
      order["items"].map { |item| ["#{order["id"]}/#{item["sku"].downcase}", item["count"] * item["cents"]] }
    end
    { "name" => name.upcase, "cents" => lines.sum(&:last), "lines" => lines.to_h }
  end
end

documents = Array.new(8) do |document|
  orders = Array.new(100) { |i| order((document * 100) + i) }
  [JSON.generate(orders), orders.sum { |order| order[:items].sum { |item| item[:count] * item[:cents] } }]
end

figures = Program.measure(2500, warmup: 100) do |index|
  text, cents = documents[index % documents.size]
  customers = reshape(JSON.parse(text))
  Program.check("total", customers.sum { |customer| customer["cents"] }, cents)
  JSON.generate(customers).sum
end
Program.report(figures)
