# frozen_string_literal: true

# Liquid parsing and rendering a shop's page. One step is one parse and one render.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "liquid"

SOURCE = <<~LIQUID
  <h1>{{ shop.name | upcase }}: page {{ page }}</h1>
  {% assign total = 0 %}
  {% for product in products %}
    {% capture handle %}{{ product.title | downcase | replace: " ", "-" }}{% endcapture %}
    <li class="{% cycle "odd", "even" %}" id="{{ handle }}">
      <a href="/products/{{ handle | url_encode }}">{{ product.title | capitalize | escape }}</a>
      <p>{{ product.description | truncatewords: 8 }}</p>
      {% if product.stock > 10 %}In stock{% elsif product.stock > 0 %}Only {{ product.stock }}{% else %}Sold out{% endif %}
      {{ product.tags | sort | join: ", " }}
      {% for variant in product.variants limit: 2 %}<i>{{ variant.name | append: "!" }}</i>{% endfor %}
    </li>
    {% assign total = total | plus: product.cents %}
  {% endfor %}
  <footer>{{ products | size }} products, {{ total | plus: page }} cents</footer>
LIQUID

products = Array.new(20) do |id|
  { "title" => Words.sentence(id, 3), "description" => Words.sentence(id, 30), "stock" => id, "cents" => 100 + id,
    "tags" => Words.sentence(id, 4).split, "variants" => Array.new(3) { |i| { "name" => Words.word(id + i) } } }
end
total = products.sum { |product| product["cents"] }

figures = Program.measure(2000, warmup: 100) do |page|
  html = Liquid::Template.parse(SOURCE).render!("shop" => { "name" => "shop" }, "page" => page, "products" => products)
  Program.check("footer", html.end_with?("<footer>20 products, #{total + page} cents</footer>\n"))
  html.sum
end
Program.report(figures)
