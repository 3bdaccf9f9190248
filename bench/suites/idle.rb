# frozen_string_literal: true

require_relative "../lib/driver/suite"

module Driver
  # What a process that only waits gives back, and what it pays.
  class Idle < Suite
    named "idle", "Sidekiq for 30 seconds after one large job, and a steady heap that sleeps for a minute"

    JOBS = { "sidekiq" => Job.of("servers/idle_sidekiq.rb", libraries: :servers),
             "sleeper" => Job.of("programs/sleeper.rb") }.freeze

    private

    def measure = compare(chosen(JOBS), peers("default", "tally"), runs: 1)

    def present
      report.medians({ "Before MB" => :before_mb, "Peak MB" => :peak_mb, "After MB" => :after_mb,
                       "Idle CPU s" => :cpu_s, "Collections" => :collections })
      report.at_least("sidekiq: share of the growth returned", results.median("sidekiq", "tally", :returned), 0.9)
      default, tally = %w[default tally].map { |peer| results.median("sleeper", peer, :cpu_s) }
      report.at_most("sleeper: ms of CPU more than the default", default && tally && ((tally - default) * 1000), 20)
    end
  end
end
