# frozen_string_literal: true

require "json"
require "open3"
require_relative "system"
require_relative "turns"

module Driver
  Job = Data.define(:path, :arguments, :libraries, :trace)

  # A measured program with its arguments. `trace` is the number of seconds between samples of its RSS, if any.
  # `libraries` is what it needs: true for bench/fetch-libraries, :servers for bench/fetch-servers, or :instruments.
  class Job
    def self.of(path, libraries: false, trace: nil, **arguments) = new(path, arguments, libraries, trace)

    def with_arguments(**more) = with(arguments: arguments.merge(more))

    # Runs it in a fresh process and returns its figures, or {error:}.
    def run(peer, yjit:, wrapper: [])
      prepare(peer)
      figures(peer, yjit, *capture(peer.environment, *wrapper, *command(peer, yjit)))
    end

    # Runs it under all the peers at once, in turns on one core, and returns the figures of each.
    # Any processes that serve it get the other cores.
    def run_paired(peers, yjit:)
      *others, core = Turns.cores
      job = with_arguments(paired: 1, services_on: (others.empty? ? core : others.join(",")))
      peers.each { |peer| prepare(peer) }
      commands = peers.map { |peer| [peer.environment, *job.command(peer, yjit)] }
      outcomes = Turns.run(commands, core:, limit_s: time_limit)
      peers.zip(outcomes).map { |peer, outcome| figures(peer, yjit, outcome.output, outcome.errors, outcome.status) }
    end

    protected

    def command(peer, yjit)
      [peer.ruby, yjit ? "--yjit" : "--disable=yjit", *peer.flags, File.join(BENCH, path),
       *arguments.map { |name, value| "#{name}=#{value}" }]
    end

    private

    def prepare(peer)
      System.need_libraries(peer.ruby) if libraries == true
      System.need_servers(peer.ruby) if libraries == :servers
      System.need_instruments(peer.ruby) if libraries == :instruments || arguments[:timeline]
    end

    def figures(peer, yjit, output, errors, status, rss = nil)
      return { error: failure(status, errors) } unless status.success?

      figures = JSON.parse(output.lines.last, symbolize_names: true)
      return { error: "ran under the #{figures[:collector]} collector" } if figures[:collector] == unwanted(peer)
      return { error: "YJIT was #{yjit ? "off" : "on"}" } if figures[:yjit] != yjit

      figures.merge({ rss_trace: rss, stderr: (errors unless errors.empty?) }.compact)
    end

    def unwanted(peer) = ("default" if peer.modular?)

    # No program here needs ten minutes beyond the time that it was told to run for.
    def time_limit = 600 + arguments.fetch(:seconds, 0) + arguments.fetch(:cap, 0)

    def capture(environment, *command)
      Open3.popen3(environment, *command) do |input, output, errors, child|
        input.close
        complaints = Thread.new { errors.read.scrub }
        rss = sample_rss(child.pid, output) if trace
        report = Thread.new { output.read }
        Process.kill(:KILL, child.pid) unless child.join(time_limit)
        [report.value, complaints.value, child.value, rss]
      end
    end

    # [seconds, MB] pairs, read from outside so that sampling allocates nothing in the program.
    # They end at its report, before it frees everything on the way out.
    def sample_rss(pid, output)
      samples = []
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      until output.wait_readable(trace) || (time = Process.clock_gettime(Process::CLOCK_MONOTONIC) - start) > time_limit
        kilobytes = File.read("/proc/#{pid}/status")[/^VmRSS:\s+(\d+)/, 1]
        samples << [time.round(2), (kilobytes.to_i / 1024.0).round(1)] if kilobytes
      end
      samples
    rescue Errno::ENOENT, Errno::ESRCH
      samples
    end

    def failure(status, errors) = "#{status.to_s.sub(/\Apid \d+ /, "")}\n#{errors.lines.first(25).join}"
  end
end
