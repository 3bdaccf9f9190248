# frozen_string_literal: true

require "tally/middleware"

use(Tally::Middleware) { |sample| File.write("samples", "#{JSON.generate(sample)}\n", mode: "a") }
run Rack::Builder.parse_file(File.expand_path("../../bench/app/config.ru", __dir__))
