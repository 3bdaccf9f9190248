# frozen_string_literal: true

# Sidekiq runs one job that holds every order several times over, and then has nothing to do for 30 seconds.
require_relative "lib/worker"

# Adds up all the orders, having loaded each of them `copies` times.
class AuditJob
  include Sidekiq::Job

  FINISHED = Thread::Queue.new

  def perform(orders, copies)
    loaded = Array.new(copies) { Order.in_full.where(id: 0...orders).to_a }
    FINISHED << loaded.sum { |copy| copy.sum { |order| order.items.sum(&:total_cents) } }
  end
end

def audit(orders, copies)
  AuditJob.perform_async(orders, copies)
  Program.check("total", AuditJob::FINISHED.pop, copies * Books.total_cents(0...orders))
end

sidekiq = Worker.start(10)
audit(100, 1)
before_mb = Program::Memory.footprint
audit(Books::ORDERS, Program.scaled(8))
peak_mb = Program::Memory.rss
figures = Program::Meter.measure { sleep 30 }
after_mb = Program::Memory.rss
sidekiq.stop
Program.report(**figures, before_mb:, peak_mb:, after_mb:, returned: (peak_mb - after_mb) / (peak_mb - before_mb))
