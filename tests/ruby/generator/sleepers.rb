# frozen_string_literal: true

require "fixture"
require_relative "stamps"

# Parked fibers, each the only holder of a stamp, and the ways in which one can be made to take another.
class Sleepers
  WAYS = %i[directly with_several_values from_a_hook from_a_signal from_a_fiber from_c by_raising].freeze

  # Carries an id into a fiber.
  class Wake < StandardError; end

  def initialize(count)
    @ids = Array.new(count) { |index| index }
    @fibers = @ids.map { |id| Fiber.new { sleep_on(id) }.tap(&:resume) }
    # Some Rubies before 4.1 read the fiber that another last yielded to, so this one lasts as long as they do.
    @helper = Fiber.new { |fiber, id| loop { fiber, id = Fiber.yield(fiber.resume(id)) } }
  end

  # Gives a fiber a new stamp, and returns whether its last was intact.
  def wake(index, way, id)
    expected = Stamps.for(@ids[index])
    @ids[index] = id
    send(way, @fibers[index], id) == expected
  end

  private

  def sleep_on(id)
    held = Stamps.for(id)
    last = nil
    held = Stamps.for(wait(last)).tap { last = held } while held
  end

  def wait(answer)
    Array(Fiber.yield(answer)).first
  rescue Wake => e
    Integer(e.message)
  end

  def directly(fiber, id) = fiber.resume(id)
  def with_several_values(fiber, id) = fiber.resume(id, nil)
  def from_a_fiber(fiber, id) = @helper.resume(fiber, id)
  def from_c(fiber, id) = Fixture.resume(fiber, id)
  def by_raising(fiber, id) = fiber.raise(Wake, id.to_s)

  def from_a_hook(fiber, id)
    answer = nil
    hooked = Fiber.current
    TracePoint.new(:c_call) { answer ||= fiber.resume(id) if Fiber.current == hooked }.enable { id.to_s(2) }
    answer
  end

  def from_a_signal(fiber, id)
    answers = Queue.new
    previous = trap(:USR1) { answers << fiber.resume(id) }
    Process.kill(:USR1, Process.pid)
    answers.pop.tap { trap(:USR1, previous) }
  end
end
