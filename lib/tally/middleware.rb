# frozen_string_literal: true

require "json"
require "rack/body_proxy"
require_relative "meter"

module Tally
  # Measures each request in the same way under any collector, so that a canary can be set beside its peers.
  #
  #   use(Tally::Middleware) { |sample, env| ... }
  #
  # Without a block, each sample goes to rack.errors as a line of JSON. A request lasts until its body is closed.
  class Middleware
    def initialize(app, &reporter)
      @app = app
      @reporter = reporter || ->(sample, env) { env["rack.errors"].write("#{JSON.generate(sample)}\n") }
    end

    def call(env)
      meter = Meter.new("request")
      status, headers, body = @app.call(env)
      response = [status, headers, Rack::BodyProxy.new(body) { report(meter, env, status.to_i >= 500) }]
    ensure
      report(meter, env, true) if meter && !response
    end

    private

    # Rails's action or Sinatra's pattern. A path would hold users' data, and there would be no end of them.
    def route(env)
      controller, action = env["action_dispatch.request.path_parameters"]&.values_at(:controller, :action)
      controller ? "#{controller}##{action}" : env["sinatra.route"]
    end

    def report(meter, env, error)
      @reporter.call(meter.sample(name: route(env), error: error), env)
    rescue StandardError => e
      # A metrics backend that is down must not fail the request, or hide the request's own error.
      Meter.complain(env["rack.errors"], "Tally::Middleware", e)
    end
  end
end
