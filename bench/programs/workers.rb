# frozen_string_literal: true

# Four workers forked from a warmed Rails app. Each serves requests=N that only read, runs one major,
# and measures its memory once all four have got that far.
require_relative "../app/customer"

WORKERS = 4

def work(customer, figures, gate)
  served = Program.measure(Program.number(:requests, 5000)) { |index| customer.request(index) }
  limited_s = GC::Tally.stat(:limited_time_ns) / 1e9 if defined?(GC::Tally)
  GC.start
  figures.puts
  gate.gets
  memory = { pss_mb: Program::Memory.pss, dirty_mb: Program::Memory.private_dirty }
  figures.puts(JSON.generate({ **served.slice(:wall_s, :gc_s, :steps), **memory, limited_s: }))
  gate.gets
  customer.check_rows
end

def start_worker(customer)
  figures, figures_writer = IO.pipe
  gate_reader, gate = IO.pipe
  pid = fork do
    gate.close
    work(customer, figures_writer, gate_reader)
  end
  [figures_writer, gate_reader].each(&:close)
  [pid, figures, gate]
end

# Waits for a line from every worker, then lets them all go on.
def meet(workers)
  lines = workers.map { |_, figures, _| figures.gets || abort("a worker died") }
  workers.each { |_, _, gate| gate.puts }
  lines
end

customer = Customer.new(Program.scaled(20_000), writes: false)
Program.scaled(1000).times { |index| customer.request(index) }
Process.warmup
workers = Array.new(WORKERS) { start_worker(customer) }
meet(workers)
all = meet(workers).map { |line| JSON.parse(line, symbolize_names: true) }
workers.each { |pid, _, _| Program.check("a worker's exit", Process.wait2(pid).last.success?) }

totals = %i[gc_s pss_mb dirty_mb limited_s].to_h { |key| [key, all.first[key] && all.sum { |own| own[key] }] }
Program.report(**totals, requests_per_s: all.sum { |own| own[:steps] } / all.map { |own| own[:wall_s] }.max)
