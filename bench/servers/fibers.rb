# frozen_string_literal: true

# A server with a fiber for each of 5,000 open connections, most of them idle at any moment. A connection keeps its
# last entry. One step is one request, timed by the client: a line of JSON, a wait of 1 ms, and a line in answer.
require "socket"
require_relative "lib/client"
require_relative "lib/scheduler"
require_relative "../lib/words"

CONNECTIONS = Program.scaled(5000).clamp(..5000)
DEPTH = 20

# Going through a C method at each level deepens the machine stack as well as Ruby's.
def layers(depth, &work) = depth.zero? ? work.call : ["layer #{depth}"].each_entry { layers(depth - 1, &work) }

def entries_for(request)
  Array.new(40) do |offset|
    number = request["number"] + offset
    { id: number, tags: [Words.word(number), Words.word(offset)], title: "#{number} in #{request["topic"]}" }
  end
end

def converse(socket)
  last = nil
  socket.puts("hello")
  socket.each_line do |line|
    Program.check("last entry", last[:title].to_i, last[:id]) if last
    entries = entries_for(JSON.parse(line))
    sleep 0.001
    socket.write(JSON.generate({ entries: }), "\n")
    last = entries.last
  end
  socket.close
end

Process.setrlimit(:NOFILE, Process.getrlimit(:NOFILE).last)
client = Client.new("fibers_client.rb")
listener = UNIXServer.new(Services.path("fibers.socket"))
figures = nil
Fiber.set_scheduler(Scheduler.new)
Fiber.schedule do
  CONNECTIONS.times do
    socket = listener.accept
    Fiber.schedule { layers(DEPTH) { converse(socket) } }
  end
end
Fiber.schedule do
  figures = client.measure([listener.path, CONNECTIONS], 10_000, warmup: 5000, rate: 2000)
  client.close
end
Fiber.scheduler.run
Program.report(figures)
