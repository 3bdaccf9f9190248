# frozen_string_literal: true

# Starts Puma on loopback with the tools' Rails application, and fails unless it serves requests under tally.

require "json"
require "net/http"

app = "#{__dir__}/../tools/app"
command = [RbConfig.ruby, "#{app}/run_puma.rb", "--bind", "tcp://127.0.0.1:0", "#{app}/config.ru"]
server = IO.popen({ "RAILS_ENV" => "production", "TALLY_LOG" => "gc.log" }, command)
begin
  listening = server.each_line.find { |line| line.include?("Listening on") } or abort "Puma did not start"
  Net::HTTP.start("127.0.0.1", listening[/\d+$/], nil) do |http|
    50.times { |id| http.get("/work/#{id}").then { abort _1.inspect unless _1.body == "done" } }
    counts = JSON.parse(http.get("/counts").body)
    abort "tally did not see the requests: #{counts}" unless counts["names"] == ["GET /work/:id(.:format)"]
    puts "Rails served 50 requests, with #{counts['all']} collections"
  end
ensure
  Process.kill(:INT, server.pid)
  server.read
  server.close
end
abort "Puma failed" unless Process.last_status.success?
