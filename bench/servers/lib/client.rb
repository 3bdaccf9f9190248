# frozen_string_literal: true

require "json"
require "rbconfig"
require_relative "services"

# A server's handle on its client, which is another process that runs a script built on Load.
class Client
  def initialize(script)
    commands, @commands = IO.pipe
    @replies, replies = IO.pipe
    Services.start("client", RbConfig.ruby, File.join(__dir__, script), in: commands, out: replies, err: :err)
    [commands, replies].each(&:close)
  end

  # Has the client warm the server up and then send `count` requests, both scaled. Returns the server's figures with
  # the client's latencies. These arguments change what is measured:
  #   rate=N    requests a second; with 0, each of the client's threads sends its next as soon as it has an answer
  #   paired=1  the same as rate=0, since a server that is stopped between its turns can keep to no rate
  def measure(address, count, warmup:, rate:)
    rate = Program.text(:paired) ? 0 : Program.number(:rate, rate)
    first = Program.scaled(warmup).clamp(..warmup)
    ask(address:, first: 0, count: first, rate: 0)
    latencies = nil
    figures = Program::Meter.measure { latencies = ask(address:, first:, count: Program.scaled(count), rate:) }
    figures.merge(latencies)
  end

  # The client exits, which closes its connections.
  def close = @commands.close

  private

  def ask(**command)
    @commands.puts(JSON.generate(command))
    JSON.parse(@replies.gets || abort("the client failed"), symbolize_names: true)
  end
end
