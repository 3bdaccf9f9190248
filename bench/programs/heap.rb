# frozen_string_literal: true

# Steady churn in a large live heap. One step replaces 100 records.
#   mb=N shape=array|hash|tree
require_relative "../lib/records"

records = Records.new(Program.number(:mb, 100), Program.text(:shape, "tree"))
figures = Program.measure(10_000) { records.churn(100) }
records.check
Program.report(figures)
