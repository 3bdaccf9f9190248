# frozen_string_literal: true

require_relative "books"

# Loads a page of orders, waits as if for another service while it holds them, and renders them.
class OrdersController < ActionController::Base
  WAIT_S = 0.005

  def index
    @orders = Order.in_full.where(id: Integer(params[:from])..).limit(Books::ORDERS_PER_PAGE).to_a
    sleep WAIT_S
  end
end
