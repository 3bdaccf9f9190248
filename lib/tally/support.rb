# frozen_string_literal: true

require "rbconfig"

module Tally
  # Whether the running Ruby can load tally.
  module Support
    SERIES = %w[3.4 4.0].freeze
    PLATFORMS = /\A(x86_64|aarch64)-linux(-gnu)?\z/

    # The collector's interface changes from one development commit to the next.
    DEVELOPMENT_REVISION = "81cefb5c9d"

    # Returns why it cannot, or nil if it can.
    def self.obstacle
      if !platform?
        "tally needs CRuby on x86-64 or aarch64 Linux with glibc, and this is #{RUBY_ENGINE} on #{RUBY_PLATFORM}"
      elsif !modular?
        "Ruby #{RUBY_VERSION} at #{RbConfig.ruby} was built without modular GC, so it ignores RUBY_GC_LIBRARY"
      elsif !SERIES.include?(RUBY_VERSION[/\A\d+\.\d+/]) && !verified_development?
        "tally does not support Ruby #{RUBY_VERSION}"
      end
    end

    def self.platform? = RUBY_ENGINE == "ruby" && RUBY_PLATFORM.match?(PLATFORMS)

    def self.modular? = !RbConfig::CONFIG.fetch("modular_gc_dir", "").empty?

    # Where a modular Ruby looks for collectors. One that was configured with --enable-load-relative looks under
    # wherever it now lives.
    def self.gc_dir
      config = RbConfig::CONFIG
      File.join(config["LIBRUBY_RELATIVE"] == "yes" ? config["prefix"] : "", config.fetch("modular_gc_dir"))
    end

    # The native command: a platform gem's own, or the one that the source gem built. It may be missing.
    def self.command(spec)
      File.join(spec.extensions.empty? ? spec.full_gem_path : spec.extension_dir, "tally", "tally")
    end

    # A 4.1 that was built from an archive records no commit. It passes here, and tally's build checks its headers.
    def self.verified_development?
      RUBY_VERSION.start_with?("4.1.") &&
        (RUBY_REVISION.start_with?(DEVELOPMENT_REVISION) || !RUBY_REVISION.match?(/\A\h+\z/))
    end
  end
end
