# frozen_string_literal: true

# graphql-ruby parsing, validating and running a nested query. One step is one query.
require_relative "../lib/program"
require_relative "../lib/words"
require_relative "../libraries"
require "graphql"

AUTHORS = Array.new(50) { |id| { id:, name: "author #{id}" } }.freeze
POSTS = Array.new(200) do |id|
  comments = Array.new(4) { |i| { id: (id * 4) + i, body: Words.sentence(id + i, 10), author: AUTHORS[(id + i) % 50] } }
  { id:, title: Words.sentence(id, 5), author: AUTHORS[id % 50], comments: }
end.freeze

QUERY = <<~GRAPHQL
  query Page($from: Int!) {
    posts(from: $from, count: 6) { id title author { ...Who } comments { id body author { ...Who } } }
  }
  fragment Who on Author { id name }
GRAPHQL

SCHEMA = GraphQL::Schema.from_definition(<<~GRAPHQL)
  type Author { id: Int!, name: String! }
  type Comment { id: Int!, body: String!, author: Author! }
  type Post { id: Int!, title: String!, author: Author!, comments: [Comment!]! }
  type Query { posts(from: Int!, count: Int!): [Post!]! }
GRAPHQL

# The default resolver calls a method for each field.
Author = Struct.new(:id, :name, keyword_init: true)
Comment = Struct.new(:id, :body, :author, keyword_init: true)
Post = Struct.new(:id, :title, :author, :comments, keyword_init: true)
Root = Struct.new(:rows) do
  def posts(arguments) = rows[arguments[:from], arguments[:count]]
end
root = Root.new(POSTS.map do |post|
  comments = post[:comments].map { |comment| Comment.new(**comment, author: Author.new(**comment[:author])) }
  Post.new(**post, author: Author.new(**post[:author]), comments:)
end)
expected = JSON.parse(JSON.generate(POSTS))

figures = Program.measure(1200, warmup: 100) do |index|
  from = index % 190
  result = SCHEMA.execute(QUERY, variables: { "from" => from }, root_value: root).to_h
  Program.check("result", result, { "data" => { "posts" => expected[from, 6] } })
  result["data"]["posts"].last["title"].sum
end
Program.report(figures)
