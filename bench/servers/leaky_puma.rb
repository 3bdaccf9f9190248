# frozen_string_literal: true

# Puma with one planted leak, for trying `tally leaks` on: leak=records, strings, closures, local, classes or malloc; or
# leak=sets, which come and go. Run it with TALLY_PROFILE=DIR, and a TALLY_PROFILE_INTERVAL of a few seconds.
require_relative "lib/puma_server"
require "instruments"

# What a request may do wrong.
module Leaks
  RECORDS = {} # rubocop:disable Style/MutableConstant -- It is the leak.
  @strings = []
  @classes = []

  class << self
    def records(orders) = RECORDS[RECORDS.size] = Order.where(id: orders.map(&:id)).to_a
    def strings(_orders) = @strings << ("x" * 60_000)
    def local(orders) = (Thread.current[:audit] ||= []) << orders.map { |order| order.address * 30 }
    def classes(_orders) = 40.times { @classes << Class.new { attr_reader :name, :total } }
    def sets(_orders) = 20.times { Set.new(0..300) }
    def closures(_orders) = 100.times { |number| subscribe(number) }
    def subscribe(number) = ActiveSupport::Notifications.subscribe("audit") { number }
    def malloc(_orders) = Instruments.leak(60_000)
  end
end

leak = Leaks.method(Program.text(:leak))
OrdersController.after_action { leak.call(@orders) }
PumaServer.serve
