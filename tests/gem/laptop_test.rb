# frozen_string_literal: true

require_relative "user"

# On the system's Ruby, which has no modular GC, with no Rust.
class LaptopTest < TallyTest
  include User

  def setup
    super
    @env.merge!(PATH: "#{@home}/gems/bin:/usr/bin:/bin", CARGO: "absent", GEM_PATH: nil, RUBY_GC_LIBRARY: nil)
  end

  def test_a_gem_file_builds_nothing
    sh 'gem install --local --no-document "$RELEASE/tally-gc.gem"'
    assert_empty Dir.glob("#{@home}/gems/**/*.so")
    assert_match(/without modular GC.*--enable-shared/, sh("RUBY_GC_LIBRARY=tally tally doctor", status: 1))
  end

  def test_a_git_line_does_nothing
    sh "bundle config set --local path vendor/bundle && bundle install"
    assert_equal "nil\n", sh("RUBY_GC_LIBRARY=tally bundle exec ruby -e 'Bundler.require; p defined?(Tally)'")
    assert_includes sh("bundle exec tally install", status: 1), "without modular GC"
  end
end
