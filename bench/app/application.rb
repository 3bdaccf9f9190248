# frozen_string_literal: true

require_relative "../libraries"
require "logger"
require "securerandom"
require "rails"
require "active_model/railtie"
require "action_controller/railtie"
require "action_view/railtie"
require "active_support/json"

module Shop
  # Rails 7.2 also passes `quirks_mode`, which does nothing, and which the JSON of Ruby 4.1 refuses.
  class Encoder < ActiveSupport::JSON::Encoding::JSONGemEncoder
    private

    def stringify(jsonified) = JSON.generate(jsonified, max_nesting: false)
  end

  # A production Rails app with its full middleware stack.
  class Application < Rails::Application
    ActiveSupport.json_encoder = Encoder
    Rails.env = "production"
    config.load_defaults 7.2
    config.root = __dir__
    config.paths["app/views"] = ["views"]
    config.enable_reloading = false
    config.eager_load = true
    config.yjit = false # the command line decides
    config.cache_store = :null_store
    config.secret_key_base = SecureRandom.hex(64)
    config.logger = ActiveSupport::Logger.new($stderr)
    config.log_level = :error
    config.public_file_server.enabled = false
  end
end
