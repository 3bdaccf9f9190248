# frozen_string_literal: true

require_relative "../ruby/support/tally_test"

# Loads the libraries that tests/tools/fetch has cached.
module Tools
  TOP = File.expand_path("../..", __dir__)
  PUMA = "#{__dir__}/app/run_puma.rb".freeze

  def use(*features)
    require "rubygems"
    require "#{TOP}/bench/libraries"
    $LOAD_PATH << "#{TOP}/lib"
    features.each { |feature| require feature }
  end

  # ci/test-tools has built it.
  def tally_command = [File.expand_path("#{ENV.fetch('CARGO_TARGET_DIR', 'target')}/debug/tally", TOP)]

  # Its output. It must succeed.
  def run_command(...)
    require "open3"
    result, status = Open3.capture2e(...)
    assert_predicate status, :success?, result
    result
  end
end
