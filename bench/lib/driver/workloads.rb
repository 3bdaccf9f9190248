# frozen_string_literal: true

require_relative "job"

module Driver
  # The programs that tally is tuned on.
  WORKLOADS = {
    "rails" => Job.of("workloads/rails.rb", libraries: true),
    "rails-small" => Job.of("workloads/rails.rb", libraries: true, rows: 5000),
    "liquid" => Job.of("workloads/liquid.rb", libraries: true),
    "graphql" => Job.of("workloads/graphql.rb", libraries: true),
    **%w[json prism trees cache strings].to_h { |name| [name, Job.of("workloads/#{name}.rb")] }
  }.freeze

  # Programs kept out of tuning, to show whether it carries over.
  HELD_OUT = %w[asciidoctor rouge mail nokogiri kramdown parser sinatra yaml].to_h do |name|
    [name, Job.of("workloads/#{name}.rb", libraries: true)]
  end.freeze

  # Real servers, with their clients and databases.
  SERVERS = %w[puma sidekiq].to_h { |name| [name, Job.of("servers/#{name}.rb", libraries: :servers)] }.freeze

  # Programs with much data in flight: it outlives a collection or two, and then dies.
  IN_FLIGHT = {
    "fibers" => Job.of("servers/fibers.rb", libraries: :instruments),
    "documents" => Job.of("workloads/documents.rb", libraries: true),
    "protobuf" => Job.of("workloads/protobuf.rb", libraries: :servers),
    "ring" => Job.of("workloads/strings.rb", recent: 200)
  }.freeze

  COSTS = { "Wall s" => :wall_s, "GC s" => :gc_s, "Peak MB" => :peak_mb }.freeze
  LATENCIES = { "p50 ms" => :p50_ms, "p99 ms" => :p99_ms, "p99.9 ms" => :p999_ms, "Max ms" => :max_ms }.freeze
  WORK = { "Minors" => :minors, "Majors" => :majors, "Allocated MB" => :allocated_mb,
           "Promoted MB" => :promoted_mb }.freeze
  TIMELINE = { "Pauses" => :pauses, "p99 pause ms" => :pause_p99_ms, "Longest pause ms" => :pause_max_ms,
               "Worst share of 10 ms" => :share_10ms, "Of 100 ms" => :share_100ms }.freeze
end
