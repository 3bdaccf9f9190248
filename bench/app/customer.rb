# frozen_string_literal: true

require_relative "../lib/program"
require_relative "shop"

# Sends the app a repeatable mix of requests through Rack, and checks each reply against its own record of revisions.
class Customer
  REQUESTS = [
    ["GET", "/products?from=%d"], ["GET", "/products/%d"], ["GET", "/products/%d.json"],
    ["GET", "/products.json?from=%d"], ["PATCH", "/products/%d.json"]
  ].freeze

  def initialize(rows, writes: true)
    Product.populate(rows)
    @revisions = Array.new(rows, 0)
    @requests = writes ? REQUESTS : REQUESTS.select { |verb, _| verb == "GET" }
    @random = Random.new(1)
  end

  # Returns the length of the reply.
  def request(index)
    verb, path = @requests[index % @requests.size]
    id = @random.rand(@revisions.size)
    ProductsController::BATCH.times { |i| @revisions[(id + i) % @revisions.size] += 1 } if verb == "PATCH"
    body = call(verb, format(path, id))
    Program.check("the reply names its product", body.include?(Product.title(id, @revisions[id])))
    body.bytesize
  end

  # Every row's title, and every part of one row in sixteen.
  def check_rows
    Product.all.each_with_index do |product, id|
      Program.check("title", product.title, Product.title(id, @revisions[id]))
      next unless (id % 16).zero?

      fresh = Product.new(id, @revisions[id])
      Program.check("row", [product.attributes, product.reviews], [fresh.attributes, fresh.reviews])
    end
  end

  private

  def call(verb, path)
    status, _, parts = Rails.application.call(Rack::MockRequest.env_for(path, method: verb))
    body = +""
    parts.each { |part| body << part }
    parts.close
    Program.check("status", status, 200)
    body
  end
end
