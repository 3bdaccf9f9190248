# frozen_string_literal: true

# Forks and Ractors, the same way on every host.
module Parallel
  # A command that runs another on one core. There a Ractor loses its turn at any point, also while it holds a lock.
  ONE_CORE = ["taskset", "--cpu-list", File.read("/proc/self/status")[/Cpus_allowed_list:\s*(\d+)/, 1]].freeze

  module_function

  # Forks, and returns a lambda that waits for the block's value. What the block raises is raised by the lambda.
  def start_fork(&)
    reader, writer = IO.pipe(binmode: true)
    pid = fork { answer(writer, &) }
    writer.close
    lambda do
      data = reader.read.tap { reader.close }
      status = Process.wait2(pid).last
      raise Minitest::Assertion, "the forked child ended with #{status}" unless status.success?

      Marshal.load(data).tap { |value| raise value if value.is_a?(Exception) } # rubocop:disable Security/MarshalLoad
    end
  end

  def in_fork(&) = start_fork(&).call

  def answer(writer)
    value = begin
      yield
    rescue StandardError, Minitest::Assertion => e
      e
    end
    writer.write(Marshal.dump(value))
  end

  def local_heaps? = defined?(GC::Tally) ? GC::Tally.info[:local_heaps] : RUBY_VERSION >= "4.1"
  def ractor_value(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take

  # 3.4 collects when the first Ractor starts.
  def leave_single_ractor_mode
    ractor_value(Ractor.new { :done })
    until_one_ractor
  end

  # A Ractor's value arrives a little before it stops counting as alive.
  def until_one_ractor
    sleep 0.01 while Ractor.count > 1
  end
end
