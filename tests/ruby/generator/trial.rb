# frozen_string_literal: true

require "shellwords"
require_relative "../support/child"

# One run of a generated program, in one mode.
Trial = Struct.new(:seed, :mode, :rounds) do
  def self.modes
    %w[plain verify safe sliced yjit nursery slices random poison move torture torture+verify torture+yjit]
  end

  def run(timeout: 300)
    Child.run(*("--yjit-call-threshold=2" if parts.include?("yjit")), "#{__dir__}/program.rb", seed.to_s, rounds.to_s,
              env: parts.map { |part| settings(part) }.reduce(:merge), timeout:)
  end

  def replay
    collector = Child.library ? ["--library", Child.library] : ["--default"]
    "RUBY=#{RbConfig.ruby.shellescape} tests/ruby/soak --seed #{seed} --mode #{mode} --rounds #{rounds} --runs 1 " \
      "#{collector.shelljoin}"
  end

  private

  def parts = mode.split("+")

  def settings(part)
    case part
    when "plain", "yjit" then {}
    when "verify" then { TALLY_VERIFY: "1" }
    when "safe" then { TALLY_SAFE: "1" }
    when "sliced" then { TALLY_PAUSE_TARGET: "100us" }
    when "torture" then { TALLY_TORTURE: seed.to_s }
    else { TALLY_TORTURE: "#{seed},#{part}" }
    end
  end
end
