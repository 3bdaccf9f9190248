# frozen_string_literal: true

# GC::Tally's census and why, on mb=N of live records in one array. `why` is asked about the one that it reaches last.
require_relative "../lib/records"

RECORDS = Records.new(Program.number(:mb, 1000), "array")
census_s = Program.seconds { GC::Tally.census }
stray = Object.new
why_s = Program.seconds { GC::Tally.why(stray) }
Program.report(census_s:, why_s:, peak_mb: Program::Memory.peak)
