# frozen_string_literal: true

require_relative "../lib/words"

# A row of about 1.5 KB in some twenty objects. Its contents follow from its id and revision, so they can be checked.
class Product
  extend ActiveModel::Naming
  include ActiveModel::Conversion

  Review = Struct.new(:author, :stars, :body)
  PHRASES = Array.new(97) { |seed| Words.sentence(seed, 14) }.freeze

  class << self
    attr_reader :all

    def populate(count)
      @all = Array.new(count) { |id| new(id, 0) }
    end

    def find(id) = all.fetch(id) { raise ActionController::RoutingError, "no product #{id}" }

    def page(first, length) = Array.new(length) { |i| all[(first + i) % all.size] }

    def title(id, revision) = "#{Words.word(id)} #{id} revision #{revision}."
  end

  attr_reader :id, :revision, :attributes, :reviews

  def initialize(id, revision)
    @id = id
    @revision = revision
    seed = id + revision
    @attributes = describe(seed)
    @reviews = Array.new(3) { |i| Review.new("customer #{seed + i}", (seed + i) % 5, "#{phrase(seed + i)} <#{i}>") }
  end

  def persisted? = true

  def title = attributes["title"]

  def revise = self.class.all[id] = self.class.new(id, revision + 1)

  def as_json(*) = { "id" => id, **attributes, "reviews" => reviews.map(&:to_h) }.as_json

  private

  def phrase(seed) = PHRASES[seed % PHRASES.size]

  def describe(seed)
    { "title" => self.class.title(id, revision), "sku" => "SKU-#{id}-#{revision}", "cents" => 100 + (seed % 9900),
      "description" => "#{phrase(seed)} & #{phrase(seed + 1)}", "stock" => seed % 40, "active" => true,
      "tags" => Array.new(4) { |i| "#{Words.word(seed + i)}-#{i}" }, "vendor" => "vendor #{seed % 500}",
      "weight" => seed % 70 / 8.0, "image" => "/images/#{id}.png" }
  end
end
