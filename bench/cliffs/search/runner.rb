# frozen_string_literal: true

require "json"
require "shellwords"
require_relative "../../lib/driver/job"
require_relative "../../lib/driver/peer"
require_relative "../../lib/driver/turns"

module Cliffs
  # Runs one plan under the default collector and under a library. Each run gives a pair of hashes, the default's
  # first, which hold figures or else an :error.
  class Runner
    PROGRAM = "cliffs/program.rb"
    # For a workload that should take under a second at size 1.
    TIME_LIMIT_S = 40

    def initialize(plan, library)
      @plan = plan
      @library = library
      @peers = ["default", library].map { |name| Driver::Peer.new(name, "tally") }
    end

    # One after the other, for memory and the longest step.
    def plain(size)
      job = Driver::Job.of(PROGRAM, **arguments(size))
      wrapper = ["timeout", "--foreground", "--verbose", "--signal=KILL", limit_s(size).to_s]
      @peers.map { |peer| job.run(peer, yjit: true, wrapper:) }
    end

    # In turns on one core, for CPU time.
    def paired(size)
      commands = @peers.map { |peer| [peer.environment, *command(peer, size)] }
      Driver::Turns.run(commands, limit_s: limit_s(size)).map do |outcome|
        next { error: "took more than #{limit_s(size)} s" } if outcome.timed_out
        next { error: "#{outcome.status}\n#{outcome.errors.lines.first(25).join}" } unless outcome.status.success?

        JSON.parse(outcome.output.lines.last, symbolize_names: true).merge(cpu_s: outcome.cpu_s)
      end
    end

    # The shell command that judges this plan again.
    def replay(size)
      settings = @plan.settings.flat_map { |name, value| ["--set", "#{name}=#{value}"] }
      line("RUBY=#{@peers.last.ruby}", File.join(Driver::BENCH, "cliffs/run"), "--seeds", @plan.seed,
           "--library", @library, *(["--size", size] unless size == 1), *settings)
    end

    # The shell command that runs the program once, under the library.
    def alone(size)
      peer = @peers.last
      line(*peer.environment.compact.map { |name, value| "#{name}=#{value}" }, *command(peer, size))
    end

    private

    def limit_s(size) = (TIME_LIMIT_S * [size, 1].max).round

    def arguments(size) = { seed: @plan.seed, size:, **@plan.settings.transform_keys(&:to_sym) }

    def command(peer, size)
      [peer.ruby, "--yjit", *peer.flags, File.join(Driver::BENCH, PROGRAM),
       *arguments(size).map { |name, value| "#{name}=#{value}" }]
    end

    # An escaped = would no longer set a variable.
    def line(*words) = words.shelljoin.gsub("\\=", "=")
  end
end
