# frozen_string_literal: true

# What the rows of schema.sql add up to, worked out without the database.
module Books
  ORDERS = 5000
  ITEMS_PER_ORDER = 4
  ORDERS_PER_PAGE = 25

  # The ids of `count` neighbouring orders, which differ from one step to the next.
  def self.orders_for(step, count) = (step * 997 % (ORDERS - count)).then { |first| first...(first + count) }

  def self.total_cents(ids)
    ((ids.begin * ITEMS_PER_ORDER)...(ids.end * ITEMS_PER_ORDER)).sum { |n| (1 + (n % 3)) * (100 + (n * 37 % 9000)) }
  end
end
