# frozen_string_literal: true

require "rbconfig"

# Requiring this file puts everything that bench/fetch-libraries has cached on the load path.
module Libraries
  # The same directory as in ci/lib/common.sh.
  set = ENV.to_h.reject { |_, value| value.empty? }
  CACHE = set["TALLY_CACHE"] || File.join(set["XDG_CACHE_HOME"] || File.join(Dir.home, ".cache"), "tally")
  ROOT = File.expand_path("libraries", CACHE)

  # An extension works only with the installation that it was built for.
  HOST = File.join(ROOT, "hosts", RUBY_VERSION + RbConfig::CONFIG["prefix"].gsub(/[^\w.]/, "-"))

  gems = "pure/*/usr/share/rubygems-integration/all/gems"
  pure = Dir.glob(["#{gems}/*/lib", "#{gems}/concurrent-ruby-[0-9]*/lib/*", "pure/*/usr/lib/ruby/vendor_ruby"],
                  base: ROOT).map { |path| File.join(ROOT, path) }
  built = Dir.glob("*/", base: HOST).map { |path| File.expand_path(path, HOST) }
  $LOAD_PATH.unshift(*built, *pure)
  # Last, so that the host's own copy wins where it has one.
  $LOAD_PATH.push(File.join(ROOT, "bundled"))
end
