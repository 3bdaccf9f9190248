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
    sh <<~SH
      git clone --quiet "$RELEASE" checkout && cd checkout
      gem build tally-gc.gemspec -o tally-gc.gem
      gem install --local tally-gc.gem
    SH
    assert_empty Dir.glob("#{@home}/gems/**/*.so")
    FileUtils.rm("#{@home}/Gemfile")
    advice = sh("RUBY_GC_LIBRARY=tally tally doctor", status: 1)
    assert_match(/without modular GC.*--enable-shared --with-modular-gc=.*nor its huge pages.* 1 problem\./m, advice)
    refute_match(/Gemfile|--program-suffix/, advice)
    assert_includes sh("tally report gc.log", status: 2), "Only `tally doctor` works here"
  end

  # A platform gem brings a command, whichever Ruby installs it.
  def test_a_native_command_is_used_if_there_is_one
    sh 'gem install --local --no-document "$RELEASE/tally-gc.gem"'
    command = "#{Dir.glob("#{@home}/gems/extensions/*/*/tally-gc-*").first}/tally/tally"
    FileUtils.mkdir_p(File.dirname(command))
    FileUtils.ln_s("/bin/echo", command)
    assert_match(/\A--ruby \S+ report gc.log$/, sh("tally report gc.log"))
  end

  def test_doctor_reads_the_gemfile
    sh 'gem install --local --no-document "$RELEASE/tally-gc.gem" && mkdir config'
    { %(puts "noise"; gem "tally-gc") => /^ok .*Gemfile loads tally-gc in production/,
      %(\uFEFFgroup(:production) { gem 'tally-gc' }\r\n) => /^ok .*Gemfile loads/,
      %(# gem "tally-gc") => /^note .*does not name tally-gc/,
      %(gem "tally-gc", group: %i[development test]) => /^note .*only for development and test/,
      %(gem "tally-gc", require: false) => /^note .*`require:` that leaves it out/,
      %(gem "tally-gc", require: "tally/middleware") => /^note .*`require:` that leaves it out/,
      %(gem "tally-gc", require: %w[tally-gc tally/middleware]) => /^ok .*Gemfile loads/,
      %(gem "tally-gc) => /^note .*Bundler cannot read it/,
      %(abort "set DATABASE") => /^note .*Bundler cannot read it.*set DATABASE/ }.each do |gemfile, finding|
      File.write("#{@home}/Gemfile", gemfile)
      assert_match finding, sh("cd config && LANG=C.UTF-8 tally doctor", status: 1)
    end
    File.write("#{@home}/Gemfile", %(gem "tally-gc"))
    File.write("#{@home}/Gemfile.lock", "GEM\n  specs:\n    tally-gc (0.0.1)\n")
    assert_match(/^PROBLEM .*has tally-gc 0.0.1.* 2 problems/m, sh("tally doctor", status: 1))
  end

  def test_a_git_line_does_nothing
    sh "bundle config set --local path vendor/bundle && bundle install"
    script = "Bundler.require; p Tally.unit { [Thread.list.size, defined?(Tally::Jobs)] }"
    assert_equal "[1, nil]\n", sh("RUBY_GC_LIBRARY=tally bundle exec ruby -e '#{script}'")
    assert_includes sh("bundle exec tally install", status: 2), "without modular GC"
    assert_match(/--with-modular-gc=.*^ok .*loads tally-gc.* 1 problem\./m, sh("bundle exec tally doctor", status: 1))
  end
end
