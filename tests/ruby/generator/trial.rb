# frozen_string_literal: true

require "etc"
require "shellwords"
require_relative "../support/child"
require_relative "../support/parallel"

# One run of a generated program, in one mode. It may be kept to one core, and have to compete for its cores.
Trial = Struct.new(:seed, :mode, :rounds, :one_core, :busy) do
  def self.modes
    %w[plain verify safe sliced yjit nursery slices random poison move torture torture+verify torture+yjit
       sampled+move]
  end

  def run(timeout: 300)
    spinners = Array.new(busy ? cores : 0) { spin }
    Child.run(*("--yjit-call-threshold=2" if parts.include?("yjit")), "#{__dir__}/program.rb", seed.to_s, rounds.to_s,
              env: parts.map { |part| settings(part) }.reduce(:merge), through: pinning, timeout:)
  ensure
    spinners&.each { |pid| Process.kill(:KILL, pid) && Process.wait(pid) }
  end

  def replay
    collector = Child.library ? ["--library", Child.library] : ["--default"]
    "RUBY=#{RbConfig.ruby.shellescape} tests/ruby/soak --seed #{seed} --mode #{mode} --rounds #{rounds} --runs 1 " \
      "#{[*('--one-core' if one_core), *('--busy' if busy), *collector].shelljoin}"
  end

  private

  def parts = mode.split("+")
  def cores = one_core ? 1 : Etc.nprocessors
  def pinning = one_core ? Parallel::ONE_CORE : []

  # Ends by itself if this process is killed.
  def spin = spawn(*pinning, "sh", "-c", "while kill -0 #{Process.pid}; do :; done", err: File::NULL)

  def settings(part)
    case part
    when "plain", "yjit" then {}
    when "verify" then { TALLY_VERIFY: "1" }
    when "safe" then { TALLY_SAFE: "1" }
    when "sliced" then { TALLY_PAUSE_TARGET: "100us" }
    when "sampled" then { TALLY_PROFILE: "$DIR/heap", TALLY_PROFILE_PERIOD: "1", TALLY_PROFILE_INTERVAL: "100ms" }
    when "torture" then { TALLY_TORTURE: seed.to_s }
    else { TALLY_TORTURE: "#{seed},#{part}" }
    end
  end
end
