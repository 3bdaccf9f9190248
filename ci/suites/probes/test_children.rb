# frozen_string_literal: true

require "test/unit"
require_relative "question"

# Each way in which test-all starts a Ruby.
class TestChildren < Test::Unit::TestCase
  include CollectorQuestion

  def test_runner = assert_equal(ANSWER, instance_eval(CODE))
  def test_in_out_err = assert_in_out_err([], PROGRAM, [ANSWER])
  def test_separately = assert_separately([], "assert_equal(#{ANSWER.dump}, #{CODE})")
  def test_rubybin = assert_equal(ANSWER, IO.popen([EnvUtil.rubybin, "-e", PROGRAM], &:read))
end
