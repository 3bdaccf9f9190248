# frozen_string_literal: true

require "tempfile"

module Driver
  # Compares the CPU time of commands on a machine whose speed keeps changing. They run in turns on one core, a tenth
  # of a second at a time, so that each meets the same noise.
  #
  #   default, tally = Turns.run([[{ "RUBY_GC_LIBRARY" => nil }, ruby, "program.rb"],
  #                               [{ "RUBY_GC_LIBRARY" => "tally" }, ruby, "program.rb"]])
  #   tally.cpu_s / default.cpu_s
  #
  # Being stopped spoils every wall-clock figure, pauses included. Take those from plain runs.
  module Turns
    TURN_S = 0.1

    # `status` is a Process::Status. `cpu_s` covers the whole process, and the children that it waited for.
    Outcome = Struct.new(:status, :cpu_s, :output, :errors, :timed_out)

    class << self
      # Each command is [environment, program, argument...]. Returns an Outcome for each, in the same order.
      # A command is killed once its own turns add up to `limit_s`.
      def run(commands, core: cores.last, limit_s: 600)
        players = []
        commands.each { |environment, *command| players << Player.new(environment, command, core, limit_s) }
        players.reject(&:outcome).each(&:take_turn) until players.all?(&:outcome)
        players.map(&:outcome)
      ensure
        players.each(&:close)
      end

      # The numbers of the cores that this process may use.
      def cores
        File.read("/proc/self/status")[/^Cpus_allowed_list:\s*(\S+)/, 1].split(",").flat_map do |range|
          first, last = range.split("-").map { |number| Integer(number) }
          (first..(last || first)).to_a
        end
      end
    end

    # One command, in a process group of its own that is stopped except during its turns.
    class Player
      attr_reader :outcome

      def initialize(environment, command, core, limit_s)
        @turns_left = (limit_s / TURN_S).ceil
        @files = Array.new(2) { Tempfile.new("tally-turns") }
        @pid = Process.spawn(environment, "taskset", "--cpu-list", core.to_s, *command,
                             in: File::NULL, out: @files.first.path, err: @files.last.path, pgroup: true)
        signal(:STOP)
      end

      def take_turn
        signal(:CONT)
        sleep TURN_S
        signal(:STOP)
        reap(Process::WNOHANG)
        kill if !outcome && (@turns_left -= 1).zero?
      end

      def close
        kill unless outcome
        @files.each(&:close!)
      end

      private

      def kill
        signal(:KILL)
        reap(0)
      end

      # The kernel adds a child's CPU time to its parent's account of children when the child is waited for.
      def reap(flags)
        before = children_cpu_s
        _, status = Process.wait2(@pid, flags)
        return unless status

        @outcome = Outcome.new(status, children_cpu_s - before, *@files.map { |file| file.read.scrub },
                               @turns_left.zero?)
        signal(:KILL) # whatever it left behind would stay stopped for ever
      end

      def children_cpu_s = Process.times.then { |times| times.cutime + times.cstime }

      def signal(name)
        Process.kill(name, -@pid)
      rescue Errno::ESRCH
        nil # the whole group has gone
      end
    end
    private_constant :Player
  end
end
