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
  HELD_OUT = %w[asciidoctor rouge mail nokogiri].to_h do |name|
    [name, Job.of("workloads/#{name}.rb", libraries: true)]
  end.freeze

  COSTS = { "Wall s" => :wall_s, "GC s" => :gc_s, "Peak MB" => :peak_mb }.freeze
  LATENCIES = { "p50 ms" => :p50_ms, "p99 ms" => :p99_ms, "p99.9 ms" => :p999_ms, "Max ms" => :max_ms }.freeze
end
