# frozen_string_literal: true

require_relative "services"
require_relative "../../libraries"

Services.redis
require "rails"
require "sidekiq"
require_relative "boot"

# Sidekiq, embedded in the booted back office. A job that fails ends the program.
module Worker
  def self.start(threads)
    Services.await("redis") { File.socket?(ENV.fetch("REDIS_URL").delete_prefix("unix://")) }
    sidekiq = Sidekiq.configure_embed do |config|
      config.concurrency = threads
      config.logger = Sidekiq::Logger.new($stderr, level: :fatal)
      config.error_handlers << ->(error, *) { Thread.main.raise(error) }
    end
    sidekiq.tap(&:run)
  end
end
