# frozen_string_literal: true

require "rbconfig"

module Tally
  # Whether the running Ruby can load tally.
  module Support
    SERIES = %w[3.4 4.0].freeze

    # The collector's interface changes from one development commit to the next.
    DEVELOPMENT_REVISION = "9e985ff5da"

    # Returns why it cannot, or nil if it can.
    def self.obstacle
      if RUBY_ENGINE != "ruby" || !RUBY_PLATFORM.include?("linux") || [0].pack("J").bytesize != 8
        "tally needs CRuby on 64-bit Linux"
      elsif RbConfig::CONFIG.fetch("modular_gc_dir", "").empty?
        "Ruby #{RUBY_VERSION} at #{RbConfig.ruby} was built without modular GC, so it ignores RUBY_GC_LIBRARY"
      elsif !SERIES.include?(RUBY_VERSION[/\A\d+\.\d+/]) && !verified_development?
        "tally does not support Ruby #{RUBY_VERSION}"
      end
    end

    # A Ruby built from an archive records no commit, and the build then goes by its headers.
    def self.verified_development?
      RUBY_VERSION.start_with?("4.1.") &&
        (RUBY_REVISION.start_with?(DEVELOPMENT_REVISION) || !RUBY_REVISION.match?(/\A\h+\z/))
    end
  end
end
