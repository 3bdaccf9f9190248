# frozen_string_literal: true

require_relative "question"

assert_equal CollectorQuestion::ANSWER, CollectorQuestion::CODE
assert_equal CollectorQuestion::ANSWER, "IO.popen(['/proc/self/exe', '-e', #{CollectorQuestion::PROGRAM.dump}], &:read)"
