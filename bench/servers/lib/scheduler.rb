# frozen_string_literal: true

require_relative "../../lib/program"
require_relative "../../libraries"
require "instruments"

# Under a scheduler Ruby wraps each read and write in an IO::Buffer, and warns that those are experimental.
Warning[:experimental] = false

# A Fiber scheduler for one thread whose fibers wait only for sockets and for time to pass.
class Scheduler
  IDLE_MS = 100

  def initialize
    @poller = Instruments.poller_open
    @waiting = {} # by file descriptor
    @sleeping = [] # [time to wake, fiber], soonest first
  end

  def fiber(&) = Fiber.new(blocking: false, &).tap(&:resume)

  def io_wait(io, events, timeout)
    raise NotImplementedError, "a wait for IO cannot time out" if timeout

    Instruments.poller_watch(@poller, io.fileno, events)
    @waiting[io.fileno] = Fiber.current
    Fiber.yield
    events
  end

  def kernel_sleep(seconds)
    wake = Program.now + (seconds * 1e9).round
    @sleeping.insert(@sleeping.bsearch_index { |time, _| time > wake } || -1, [wake, Fiber.current])
    Fiber.yield
    true
  end

  # Ruby requires these of every scheduler.
  %i[block unblock fiber_interrupt].each do |name|
    define_method(name) { |*| raise NotImplementedError, "fibers cannot wait for one another" }
  end

  # Runs until every fiber has ended.
  def run
    until @waiting.empty? && @sleeping.empty?
      Instruments.poller_wait(@poller, patience_ms) { |descriptor| @waiting.delete(descriptor).resume }
      now = Program.now
      @sleeping.shift.last.resume while @sleeping.any? && @sleeping.first.first <= now
    end
  end

  private

  def patience_ms = @sleeping.empty? ? IDLE_MS : [((@sleeping.first.first - Program.now) / 1e6).ceil, 0].max
end
