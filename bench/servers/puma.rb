# frozen_string_literal: true

# Puma with 5 threads serving the back office. One step is one request, timed by the client.
require_relative "lib/client"

THREADS = 5

client = Client.new("puma_client.rb")
require_relative "lib/boot"
require "puma"
require "puma/server"

# Behind a proxy that buffers requests Puma can do without its reactor, and so without nio4r's extension.
server = Puma::Server.new(Rails.application, nil, min_threads: THREADS, max_threads: THREADS, queue_requests: false,
                                                  environment: "production")
port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
server.run
# With this much code loaded, YJIT compiles a method at its 120th call. That belongs in the warm-up.
figures = client.measure(port, 300, warmup: 150, rate: 40)
server.stop(true)
LargeCode.check(0)
Program.report(figures)
