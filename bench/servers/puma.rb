# frozen_string_literal: true

# Puma serving the back office. One step is one request, timed by the client.
require_relative "lib/puma_server"

PumaServer.serve
