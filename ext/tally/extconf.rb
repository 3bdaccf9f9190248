# frozen_string_literal: true

# Writes a Makefile that builds the collector and the command for this Ruby, or one that does nothing if this Ruby
# cannot load tally. Putting the library into Ruby's own directory is left to `tally install`.
require "rbconfig"
require "shellwords"
require_relative "../../lib/tally/support"

if (obstacle = Tally::Support.obstacle)
  puts "Nothing to build: #{obstacle}."
  File.write("Makefile", "all install clean:\n\t@:\n")
  exit
end

cargo = ENV.fetch("CARGO", "cargo")
unless system(cargo, "--version")
  abort "This Ruby can load tally, and building it needs Rust, but `#{cargo}` does not run. " \
        "Install Rust, a C compiler and libclang, as docs/installing.md describes."
end

# RubyGems shows this script's output only if it fails, so the terminal is told directly.
notice = "Compiling tally with Rust, which takes a few minutes. A platform gem needs no compiling."
puts notice
system("sh", "-c", 'echo "$0" >/dev/tty', notice, err: File::NULL)

quote = ->(word) { Shellwords.escape(word).gsub("$", "$$") }
own_target = File.expand_path("target")
target = ENV.fetch("CARGO_TARGET_DIR", "").then { |dir| dir.empty? ? own_target : File.expand_path(dir) }
manifest = File.expand_path("../../Cargo.toml", __dir__)
# Not every RubyGems runs `make clean`, and none does after a failure.
clean = "rm -rf #{quote[own_target]}"

File.write("Makefile", <<~MAKE)
  .PHONY: all install clean
  unexport RUBY_GC_LIBRARY RUBYOPT CARGO_BUILD_TARGET

  all:
  \tRUBY=#{quote[RbConfig.ruby]} #{quote[cargo]} build --release --locked --manifest-path #{quote[manifest]} \\
  \t  --target-dir #{quote[target]} -p tally -p tally-cli --features tally/ruby \\
  \t  || { #{clean}; exit 1; }

  install:
  \tmkdir -p "$(sitearchdir)/tally"
  \tinstall #{quote["#{target}/release/libtally.so"]} "$(sitearchdir)/tally/libtally.so"
  \tinstall -s #{quote["#{target}/release/tally"]} "$(sitearchdir)/tally/tally"
  \t#{clean}

  clean:
  \t#{clean}
MAKE
