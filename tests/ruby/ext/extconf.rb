# frozen_string_literal: true

require "mkmf"

# rubocop:disable Style/GlobalVars
$warnflags = "-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Werror"
$CFLAGS << " $(warnflags)"
# rubocop:enable Style/GlobalVars
create_makefile("fixture")
