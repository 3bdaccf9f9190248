# frozen_string_literal: true

# Rails 7.2 serving HTML and JSON beside rows that it keeps and replaces. One step is one request.
#   rows=N    the number of rows, before scaling
#   compact=1 serve also after Process.warmup and after GC.verify_compaction_references
require_relative "../app/customer"

customer = Customer.new(Program.scaled(Program.number(:rows, 110_000)))
if Program.text(:compact)
  serve = -> { 100.times { |index| customer.request(index) } }
  serve.call
  Process.warmup
  serve.call
  GC.verify_compaction_references(expand_heap: true, toward: :empty)
end
figures = Program.measure(5000, warmup: 500) { |index| customer.request(index) }
customer.check_rows
Program.report(figures)
