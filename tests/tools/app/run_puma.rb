# frozen_string_literal: true

# Puma's executable, which Debian's source package does not install.

require_relative "../../../bench/libraries"
require "puma/cli"

# Puma's signal handlers write to a pipe that its server thread then closes. Under any collector, Ruby 3.4 can hang in
# that close if the write comes from a handler, so it is made from a thread.
Puma::Server.prepend(Module.new { private def notify_safely(message) = Thread.new { super(message) } })

Puma::CLI.new(ARGV).run
