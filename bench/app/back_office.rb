# frozen_string_literal: true

# The app with its rows in the PostgreSQL that DATABASE_URL names, beside the code of a large application.
require_relative "application"
require "active_record/railtie"
require "pg"

# Active Record asks RubyGems for pg, which is on the load path without being an installed gem.
Gem.loaded_specs["pg"] = Gem::Specification.new("pg", PG::VERSION)

Rails.application.initialize!
Rails.application.routes.draw { resources :orders, only: %i[index show] }

require_relative "back_office/models"
require_relative "back_office/orders_controller"
require_relative "back_office/large_code"
