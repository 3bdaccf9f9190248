# frozen_string_literal: true

# Builds 100 MB of records and drops them, ten times, with 0.3 s of light work after each.
# A collector that releases memory too eagerly pays here in page faults.
require_relative "../lib/light_work"
require_relative "../lib/records"

faults = Program::Memory.page_faults
figures = Program::Steps.new(0).times(10) do
  records = Records.new(100, "array")
  records.check
  records.store.clear
  LightWork.run(0.3)
  records.count
end
Program.report(**figures, page_faults: Program::Memory.page_faults - faults)
