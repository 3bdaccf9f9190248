# frozen_string_literal: true

# The benchmark's Rails app, for any Rack server. SHOP_ROWS sets the number of products kept in memory.
require_relative "shop"

Product.populate(Integer(ENV.fetch("SHOP_ROWS", 2000)))
run Rails.application
