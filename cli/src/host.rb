# frozen_string_literal: true

# Prints this Ruby's path, version and modular GC directory, separated by NULs.
require "rbconfig"

dir = RbConfig::CONFIG.fetch("modular_gc_dir", "")
# A Ruby configured with --enable-load-relative looks for the directory under wherever it now lives.
dir = File.join(RbConfig::CONFIG["prefix"], dir) if !dir.empty? && RbConfig::CONFIG["LIBRUBY_RELATIVE"] == "yes"
print [RbConfig.ruby, RUBY_VERSION, dir].join("\0")
