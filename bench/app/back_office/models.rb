# frozen_string_literal: true

# Someone who places orders.
class Buyer < ActiveRecord::Base
  has_many :orders
end

# Something for sale.
class Article < ActiveRecord::Base
  has_many :items
end

# One line of an order.
class Item < ActiveRecord::Base
  belongs_to :order
  belongs_to :article

  def total_cents = quantity * cents
end

# What a buyer bought at one time.
class Order < ActiveRecord::Base
  belongs_to :buyer
  has_many :items, -> { order(:id) }, inverse_of: :order

  scope :in_full, -> { includes(:buyer, items: :article).order(:id) }

  def total_cents = items.sum(&:total_cents)
end
