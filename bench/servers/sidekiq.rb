# frozen_string_literal: true

# Sidekiq with 10 threads working through a queue of the back office's exports. One step is one job.
require "zlib"
require_relative "lib/worker"
require_relative "../app/back_office/export_job"

THREADS = 10

def check_export(step, text)
  ids = Books.orders_for(step, ExportJob::ORDERS)
  Program.check("rows", text.count("\n"), ids.size * Books::ITEMS_PER_ORDER)
  Program.check("total", text.each_line.sum { |row| row[(row.rindex(",") + 1)..].to_i }, Books.total_cents(ids))
  Zlib.crc32(text)
end

# Returns an Integer that depends on every export.
def export(steps)
  ExportJob.perform_bulk(steps.map { |step| [step] })
  steps.sum { check_export(*ExportJob::FINISHED.pop) }
end

sidekiq = Worker.start(THREADS)

first = Program.scaled(THREADS).clamp(..THREADS)
steps = first...(first + Program.scaled(60))
export(0...first)
answer = nil
figures = Program::Meter.measure { answer = export(steps) }
sidekiq.stop
LargeCode.check(0)
Program.report(**figures, steps: steps.size, answer:)
