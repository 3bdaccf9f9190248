# frozen_string_literal: true

require_relative "user"

# On a Ruby that can load tally. Each test pays for one build, and so covers a whole life of the gem.
class InstallTest < TallyTest
  include User

  def test_from_a_gem_file
    assert_includes sh(%(script -ec 'gem install --local --no-document "$RELEASE/tally-gc.gem"' terminal)), "Compiling"
    refute_empty Dir.glob("#{@home}/gems/gems/tally-gc-*/.cargo/config.toml"), "a build without it is slower"
    assert_empty installed
    assert_installs_while_ruby_cannot_start
    assert_runs_and_reports
    assert_doctor_reads_settings
    assert_compares
    assert_survives_replacement

    sh "gem uninstall --executables tally-gc"
    assert_empty Dir.glob("#{@home}/gems/{bin/tally,plugins/*}")
  end

  # Builds from nothing, inside the gem's own directory, which must not keep the build.
  def test_from_a_git_line
    @env[:CARGO_TARGET_DIR] = nil
    sh "bundle config set --local path vendor/bundle && bundle install"
    assert_empty Dir.glob("#{@home}/vendor/**/ext/tally/target")
    sh "bundle exec tally install --destdir image"
    assert_empty installed
    assert_includes sh("RUBY_GC_LIBRARY=tally bundle exec tally install", status: 1), "cannot be opened"
    sh "export RUBY_GC_LIBRARY=tally; env -u RUBY_GC_LIBRARY bundle exec tally install"
    assert FileUtils.identical?("#{gc_dir}/librubygc.tally.so", "#{@home}/image#{gc_dir}/librubygc.tally.so")
    assert_runs_and_reports "bundle exec "
  end

  def test_on_another_cpu_or_libc_it_builds_nothing
    %w[x86_64-linux-musl riscv64-linux].each do |platform|
      File.write("#{@home}/disguise.rb", "Object.send(:remove_const, :RUBY_PLATFORM); RUBY_PLATFORM = #{platform.dump}")
      disguise = "export RUBYOPT=-rdisguise RUBYLIB=\"$PWD\" CARGO=absent;"
      sh "#{disguise} gem install --local --no-document \"$RELEASE/tally-gc.gem\""
      assert_empty Dir.glob("#{@home}/gems/**/*.so")
      assert_match(/needs CRuby on x86-64.*#{platform}/, sh("#{disguise} tally doctor", status: 1))
    end
  end

  def test_without_rust_it_says_what_is_missing
    assert_includes sh('CARGO=absent gem install --local "$RELEASE/tally-gc.gem"', status: 1), "needs Rust"
  end

  private

  def assert_installs_while_ruby_cannot_start
    assert_includes sh("RUBY_GC_LIBRARY=tally ruby -e 1", status: 1), "cannot be opened"
    assert_includes sh("RUBY_GC_LIBRARY=tally tally doctor", status: 1), "The library is not installed"
    assert_includes sh("RUBY_GC_LIBRARY= tally doctor", status: 1), "set but empty"
    assert_includes sh("RUBY_GC_LIBRARY=tally tally uninstall"), "Nothing to remove"
    sh "RUBY_GC_LIBRARY=tally tally install"
    assert_equal ["librubygc.tally.so"], installed
    assert_includes sh("tally doctor", status: 1), "RUBY_GC_LIBRARY is not set"
    assert_includes sh("ruby gems/bin/tally --version"), "tally "
    # An upgrade asks before it overwrites a binstub that RubyGems does not take for this gem's.
    sh <<~SH
      ruby -rrubygems/installer -e 'installer = Gem::Installer.at(ARGV[0])
        Gem.define_singleton_method(:default_bindir) { Gem.bindir }
        installer.check_executable_overwrite("tally")' "$RELEASE/tally-gc.gem"
    SH
  end

  def assert_doctor_reads_settings
    doctor = "RUBY_GC_LIBRARY=tally tally doctor"
    assert_match(/Huge pages .*in effect.*^ok .*Gemfile loads tally-gc/m, sh(doctor))
    assert_match(/^ +curl .*--with-modular-gc=/, sh("tally doctor --ruby /usr/bin/ruby", status: 1))
    assert_includes sh("TALLY_MEMORY_LIMIT=512M #{doctor}"), "512.0 MiB of RSS for each process"
    assert_match(/can be written to unused.log/, sh("TALLY_LOG=unused.log #{doctor} && test ! -e unused.log"))
    assert_match(/PROBLEM .*TALLY_LOG.*stdout/, sh("TALLY_LOG=stdout #{doctor}", status: 1))
    assert_match(/PROBLEM .*TALLY_PAUSE_TARGET.*soon/, sh("TALLY_PAUSE_TARGET=soon #{doctor}", status: 1))
    sh <<~SH
      mkdir -p root/proc/self root/cg && cd root && echo 0::/ >proc/self/cgroup
      echo '1 0 0:1 / /cg rw - cgroup2 cgroup2 rw' >proc/self/mountinfo
      echo 1048576000 >cg/memory.max && echo 0 >cg/memory.current && echo 'file 0' >cg/memory.stat
    SH
    assert_includes sh("TALLY_CGROUP_ROOT=\"$PWD/root\" #{doctor}"), "900.0 MiB for the whole cgroup, 90%"
    sh "printf x >>#{gc_dir}/librubygc.tally.so"
    assert_includes sh(doctor, status: 1), "not the build that came with this command"
    sh "tally install && #{doctor}"
  end

  # A stubbed clock shows that a child's inherited time is not counted again.
  def assert_compares
    assert_match(/^GC time .*\dx .*^peak memory +[\d.]+ MiB/m, sh("tally compare --runs 3 -- ruby program.rb"))
    forks = "def GC.total_time = $time; $time = 7_000_000; Process.wait(fork { $time += 2_000_000 })"
    assert_match(/^GC time +9.00ms +±0.0% +9.00ms/, sh("tally compare --runs 3 -- ruby -e '#{forks}'"))
    assert_includes sh("tally compare -- /usr/bin/ruby -e 1", status: 2), "the tally run used the default collector"
  end

  def assert_survives_replacement
    script = 'system("tally install && tally uninstall", exception: true); load "./program.rb"'
    assert_includes sh("RUBY_GC_LIBRARY=tally ruby -e '#{script}'"), "20 under tally"
    assert_empty installed
  end
end
