# frozen_string_literal: true

# A job worker: 25 threads, each 300 calls deep in middleware, beside 100 MB of records.
# One step hands a job to the next thread and waits for its result.
require_relative "../lib/records"
require "json"

THREADS = 25
DEPTH = 300

# Going through a C method at each level deepens the machine stack as well as Ruby's.
def middleware(depth, &work)
  return work.call if depth.zero?

  context = { name: "layer #{depth}" }
  context.each_value { middleware(depth - 1, &work) }
  Program.check("context", context[:name], "layer #{depth}")
end

records = Records.new(100)
results = Thread::Queue.new
queues = Array.new(THREADS) { Thread::Queue.new }
Thread.abort_on_exception = true
workers = queues.map do |queue|
  Thread.new do
    middleware(DEPTH) do
      while (job = queue.pop)
        records.churn(50)
        results << JSON.parse(job)["arguments"].sum { |argument| Integer(argument) }
      end
    end
  end
end

figures = Program.measure(10_000, warmup: 100) do |index|
  queues[index % THREADS] << JSON.generate({ arguments: Array.new(100) { |i| (index + i).to_s } })
  results.pop.tap { |sum| Program.check("result", sum, (100 * index) + 4950) }
end
queues.each(&:close)
workers.each(&:join)
records.check
Program.report(figures)
