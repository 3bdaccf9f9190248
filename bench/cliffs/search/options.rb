# frozen_string_literal: true

require "optparse"
require_relative "../../lib/driver/peer"
require_relative "../plan"

module Cliffs
  # The command line, and the plans that it asks for.
  class Options
    # Traits that no seed among this many has together are taken to exclude one another.
    MOST_SKIPPED = 20_000
    # Larger workloads would pass the limit on memory under any collector.
    SIZES = (0.01..3)

    attr_reader :library, :size, :list

    def initialize(arguments)
      @library = "tally"
      @size = 1.0
      @count = 200
      @from = Random.rand(1_000_000..9_999_999)
      @with = []
      @without = []
      @settings = {}
      extra = parser.parse(arguments)
      raise OptionParser::NeedlessArgument, extra.first if extra.any?
    end

    def plans
      return @seeds.map { |seed| Plan.new(seed, @settings) }.select { |plan| wanted?(plan) } if @seeds

      seed = @from - 1
      Array.new(@count) { next_plan(seed + 1).tap { |plan| seed = plan.seed } }
    end

    private

    def next_plan(from)
      (from..).lazy.take(MOST_SKIPPED).map { |seed| Plan.new(seed, @settings) }.find { |plan| wanted?(plan) } or
        raise Driver::Refusal, "none of #{MOST_SKIPPED} seeds has those traits"
    end

    def wanted?(plan) = (@with - plan.traits).empty? && !plan.traits.intersect?(@without)

    def parser
      OptionParser.new("Usage: RUBY=path bench/cliffs/run [OPTION...]\n\n") do |parser|
        which_workloads(parser)
        parser.on("--library NAME", "librubygc.NAME.so in place of tally; `default` shows the noise") do |name|
          @library = name
        end
        parser.on("-s", "--size FACTOR", Float, "scale heaps and steps, by #{SIZES}; 1 by default") do |size|
          @size = within(SIZES, size)
        end
        parser.on("--list", "describe the workloads and their choices, running nothing") { @list = true }
        parser.separator("\nTraits:")
        Plan::TRAITS.each_slice(7) { |traits| parser.separator("    #{traits.join(" ")}") }
      end
    end

    def which_workloads(parser)
      parser.on("-n", "--count N", Integer, "how many workloads; 200 by default") { |n| @count = within(1..10_000, n) }
      parser.on("--from SEED", Integer, "the first seed; a random one by default") { |seed| @from = seed }
      parser.on("--seeds SEEDS", /\A\d+(?:,\d+)*\z/, "these seeds and no others, as in 7,12") do |seeds|
        @seeds = seeds.split(",").map(&:to_i)
      end
      parser.on("--with TRAITS", Array, "only workloads with all of these") { |names| @with += traits(names) }
      parser.on("--without TRAITS", Array, "only workloads with none of these") { |names| @without += traits(names) }
      parser.on("--set CHOICE=VALUE", /\A(\w+)=(.+)\z/, "replace a choice that --list shows") do |_, name, value|
        @settings[name] = value
      end
    end

    def traits(names)
      names.compact.map do |name|
        Plan::TRAITS.find { |trait| trait.name == name } or
          raise OptionParser::InvalidArgument, "#{name} (--help lists the traits)"
      end
    end

    def within(range, value)
      range.cover?(value) ? value : raise(OptionParser::InvalidArgument, "#{value} (not in #{range})")
    end
  end
end
