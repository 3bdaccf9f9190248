# frozen_string_literal: true

# A Sinatra app rendering a Haml page, called through Rack. One step is one request.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "haml"
require "sinatra/base"

ROWS = 30

# Lists a page of notes.
class Notes < Sinatra::Base
  set :environment, :production
  template :page do
    <<~HAML
      %h1= title
      %ul
        - notes.each do |note|
          %li{ class: note[:tags], data: { id: note[:id] } }
            %a{ href: url("/notes/\#{note[:id]}") }= note[:text]
    HAML
  end

  get "/pages/:number" do |number|
    notes = Array.new(ROWS) { |i| { id: number.to_i + i, tags: [Words.word(i)], text: Words.sentence(i, 6) } }
    haml :page, locals: { title: params["title"], notes: }
  end
end

client = Rack::MockRequest.new(Notes)

figures = Program.measure(3000, warmup: 200) do |index|
  page = client.get("/pages/#{index}?title=Page+#{index}").body
  Program.check("title", page.start_with?("<h1>Page #{index}</h1>"))
  Program.check("rows", page.scan("<li ").size, ROWS)
  page.sum
end
Program.report(figures)
