# frozen_string_literal: true

# A process with a steady heap of 200 MB wakes every second for a minute, and does next to nothing.
require_relative "../lib/records"

records = Records.new(200)
GC.start
figures = Program::Meter.measure do
  Program.scaled(60).times do
    sleep 1
    records.churn(10)
  end
end
records.check
Program.report(figures)
