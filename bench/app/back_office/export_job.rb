# frozen_string_literal: true

require "csv"
require_relative "books"

# Exports orders with their items to CSV. In place of an upload, it waits and hands the text to FINISHED.
class ExportJob
  include Sidekiq::Job

  ORDERS = 500
  WAIT_S = 0.005
  FINISHED = Thread::Queue.new

  def perform(step)
    text = CSV.generate do |csv|
      Order.in_full.where(id: Books.orders_for(step, ORDERS)).each do |order|
        order.items.each { |item| csv << row(order, item) }
      end
    end
    sleep WAIT_S
    FINISHED << [step, text]
  end

  private

  def row(order, item)
    [order.number, order.created_at.iso8601, order.status, order.buyer.name, order.buyer.email, order.address,
     item.article.sku, item.article.title, item.quantity, item.total_cents]
  end
end
