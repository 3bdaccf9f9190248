# frozen_string_literal: true

require "fileutils"
require "json"
require "tmpdir"
require_relative "../ruby/support/tally_test"

# A new user: an empty directory, an empty gem home, and a shell. The names have spaces in them, as people's do.
module User
  TOP = File.expand_path("../..", __dir__)

  # A repository of the working tree, with the gem built in it.
  def self.release
    @release ||= Dir.mktmpdir("tally-release").tap do |dir|
      at_exit { FileUtils.rm_rf(dir) }
      system("bash", "-euo", "pipefail", "-c", <<~SH, TOP, RbConfig.ruby, chdir: dir, exception: true)
        git -C "$0" ls-files -z --cached --others --exclude-standard | tar -C "$0" --null --ignore-failed-read -cT - | tar -x
        git init -q -b main && git add . && git -c user.name=test -c user.email=test commit -qm test
        "$1" -rrubygems/gem_runner -e 'Gem::GemRunner.new.run(ARGV)' build --silent tally-gc.gemspec -o tally-gc.gem
      SH
    end
  end

  def gc_dir = ENV.fetch("TALLY_TEST_GC_DIR") { flunk "run this through ci/test-gem, which protects the host" }
  def installed = Dir.children(gc_dir)

  def setup
    assert_empty installed
    @home = Dir.mktmpdir("tally user")
    @env = { GEM_HOME: "#{@home}/gems", GEM_PATH: "#{@home}/gems", RELEASE: User.release, RUBY: nil, RUBYLIB: nil,
             BUNDLE_USER_HOME: "#{@home}/bundler",
             PATH: ["#{@home}/gems/bin", RbConfig::CONFIG["bindir"], ENV.fetch("PATH")].join(":") }
    File.write("#{@home}/Gemfile", "gem \"tally-gc\", git: #{User.release.dump}\n")
    File.write("#{@home}/program.rb", <<~RUBY)
      kept = Array.new(20) { Array.new(20_000, &:to_s).first(1000) }
      GC.start
      puts "\#{kept.size} under \#{GC.config[:implementation]}"
    RUBY
  end

  def teardown
    return unless @home

    FileUtils.rm_rf([@home, *installed.map { |name| File.join(gc_dir, name) }])
  end

  # Returns what the command printed, on both streams.
  def sh(command, status: 0)
    outcome = Child.run("-e", "exec(*ARGV)", "sh", "-ec", command, env: @env, chdir: @home, timeout: 1500)
    assert_equal status, outcome.status&.exitstatus, "#{command}: #{outcome}"
    outcome.stdout + outcome.stderr
  end

  def assert_runs_and_reports(prefix = "")
    assert_equal "20 under tally\n", sh("RUBY_GC_LIBRARY=tally TALLY_LOG=gc.log #{prefix}ruby program.rb")
    assert_match(/Ruby runs tally.* 0 problems/, sh("RUBY_GC_LIBRARY=tally #{prefix}tally doctor"))
    assert_includes sh("#{prefix}tally check gc.log"), "every identity holds. Skipped nothing."
    total = JSON.parse(sh("#{prefix}tally report --json gc.log")).fetch("total")
    assert_equal File.foreach("#{@home}/gc.log").count, total["minors"] + total["majors"]
    assert_operator total["allocated_bytes"], :>, 400_000 * 24
  end
end
