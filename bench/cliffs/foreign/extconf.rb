# frozen_string_literal: true

require "mkmf"

append_cflags("-Werror")
create_makefile("foreign")
