# frozen_string_literal: true

require_relative "../ruby/support/tally_test"
require_relative "../../lib/tally/doctor"

# The commands that `tally doctor` prints for an ordinary Ruby. A real shell runs each, with tools that only record how
# they were called.
class RebuildTest < TallyTest
  NEWEST = Tally::Doctor::Rebuild::NEWEST
  MODULAR = %w[--enable-shared --with-modular-gc=lib/gc].freeze
  OPTIONS = ["--with-jemalloc", "--disable-shared", "CFLAGS=-O2 -DNAME='$(false)'"].freeze
  KEPT = ["--with-jemalloc", OPTIONS.last, *MODULAR].freeze
  VARIABLES = ["CFLAGS=-O2 -DNAME='$(false)'", "RUBY_CONFIGURE_OPTS=--with-jemalloc #{MODULAR.join(' ')}"].freeze

  RECORDER = <<~'SH'
    #!/bin/sh
    [ "${0##*/}" != tar ] || cat
    env | grep -E '^(CFLAGS|RUBY_CONFIGURE_OPTS|MISE_RUBY_COMPILE)=' | sort >>"$CALLS"
    printf '%s\n' "${0##*/}" "$@" '' >>"$CALLS"
  SH

  def test_rbenv
    expected = [[*VARIABLES, "rbenv", "install", "--force", "3.4.7"]]
    assert_equal expected, calls("/home/app/.rbenv/versions/3.4.7")
    assert_equal expected, calls("/srv/versions/3.4.7", env: { "RBENV_ROOT" => "/srv/" })
  end

  def test_asdf
    expected = [%w[asdf uninstall ruby 3.4.7], [*VARIABLES, "asdf", "install", "ruby", "3.4.7"]]
    assert_equal expected, calls("/home/app/.asdf/installs/ruby/3.4.7")
    assert_equal expected, calls("/srv/installs/ruby/3.4.7", env: { "ASDF_DATA_DIR" => "/srv" })
  end

  def test_mise
    expected = [[VARIABLES[0], "MISE_RUBY_COMPILE=true", VARIABLES[1], "mise", "install", "--force", "ruby@3.4.7"]]
    assert_equal expected, calls("/home/app/.local/share/mise/installs/ruby/3.4.7")
    assert_equal expected, calls("/srv/installs/ruby/3.4.7", env: { "MISE_DATA_DIR" => "/srv" })
  end

  def test_rvm
    assert_equal [["rvm", "reinstall", "3.4.7", "--disable-binary", "--", *KEPT]],
                 calls("/usr/local/rvm/rubies/ruby-3.4.7")
  end

  def test_ruby_install
    ["/opt/rubies/ruby-3.4.7", "/home/an app/.rubies/ruby-3.4.7"].each do |prefix|
      assert_equal [["ruby-install", "--install-dir", prefix, "ruby", "3.4.7", "--", *KEPT]], calls(prefix)
    end
  end

  def test_dockers_image
    build = "--build=x86_64-linux-gnu"
    arguments = [build, "--enable-shared", "--enable-yjit", "--enable-zjit", "build_alias=x86_64-linux-gnu"]
    made = calls("/usr/local", version: "4.0.7", arguments:, env: { "RUBY_DOWNLOAD_URL" => "set" })
    assert_equal %w[RUN apt-get curl tar configure make make], made.map(&:first)
    assert_equal "https://cache.ruby-lang.org/pub/ruby/4.0/ruby-4.0.7.tar.gz", made.assoc("curl").last
    assert_equal ["configure", "--prefix=/usr/local", build, "--enable-yjit", *MODULAR], made.assoc("configure")
  end

  def test_a_distributions_ruby_is_left_alone
    arguments = %w[--enable-multiarch --program-suffix=3.4 --with-sitedir=/usr/local --enable-yjit CFLAGS=-g]
    assert_equal ["configure", "--prefix=/home/app/.rubies/ruby-3.4.7", "--enable-yjit", *MODULAR],
                 calls("/usr", arguments:).assoc("configure")
  end

  def test_a_ruby_built_by_hand_keeps_its_options
    assert_equal ["configure", "--prefix=/home/app/.rubies/ruby-3.4.7", *KEPT], calls("/usr/local").assoc("configure")
  end

  def test_libraries_under_the_prefix_are_kept_but_not_directories_to_install_into
    kept = ["--with-opt-dir=/usr/local/lib", "LDFLAGS=-L/usr/local/lib"]
    dropped = %w[bindir exec-prefix with-sitedir with-rubylibprefix].map { "--#{_1}=/usr/local/ruby" }
    assert_equal [*kept, *MODULAR], calls("/usr/local", arguments: kept + dropped).assoc("configure").drop(2)
  end

  def test_a_ruby_with_a_name_of_its_own_is_built_in_its_own_folder
    ["/home/app/.rbenv/versions/3.4.7-jemalloc", "/home/app/.rvm/rubies/ruby-3.4.7-jemalloc"].each do |prefix|
      assert_equal ["configure", "--prefix=#{prefix}", *KEPT], calls(prefix).assoc("configure")
    end
  end

  def test_a_modular_ruby_is_warned_only_of_a_known_crash
    assert_match(/\Anote Ruby 4.0.5 has a known crash.* 4.0.7/, rebuild("/opt", version: "4.0.5").warnings.join(" "))
    %w[3.4.9 4.0.7 4.1.0].each { |version| assert_empty rebuild("/opt", version:).warnings }
  end

  def test_an_unsupported_or_crashing_release_gives_way_and_is_kept
    [["3.3.8", NEWEST, "is not one that tally supports"], ["3.4.10", "3.4.11", "has a known crash"],
     *%w[4.0.4 4.0.5 4.0.6].map { |version| [version, "4.0.7", "has a known crash"] }].each do |version, better, reason|
      prefix = "/home/app/.asdf/installs/ruby/#{version}"
      assert_equal [[*VARIABLES, "asdf", "install", "ruby", better]], calls(prefix, version:)
      assert_includes rebuild(prefix, version:).findings.join, "Ruby #{version} #{reason}"
      assert_equal ["rvm", "install", better], calls("/home/app/.rvm/rubies/ruby-#{version}", version:).first.take(3)
      assert_includes calls("/opt/rubies/ruby-#{version}", version:).first, "/opt/rubies/ruby-#{better}"
    end
  end

  def test_directories_that_will_not_be_there_are_dropped
    Dir.mktmpdir do |root|
      prefix = "#{root}/.rbenv/versions/3.4.7"
      FileUtils.mkdir_p("#{prefix}/openssl")
      arguments = ["--with-openssl-dir=#{prefix}/openssl", "--with-opt-dir=#{root}/absent", "--with-gmp-dir=/usr"]
      assert_equal "RUBY_CONFIGURE_OPTS=--with-gmp-dir=/usr #{MODULAR.join(' ')}", calls(prefix, arguments:).dig(0, 0)
    end
  end

  def test_an_option_with_a_space_does_not_go_through_ruby_build
    prefix = "/home/app/.rbenv/versions/3.4.7"
    assert_equal ["configure", "--prefix=#{prefix}", "--with-gcc=gcc -m64", *MODULAR],
                 calls(prefix, arguments: ["--with-gcc=gcc -m64"]).assoc("configure")
  end

  private

  def rebuild(prefix, version: "3.4.7", arguments: OPTIONS, env: {})
    config = { "prefix" => prefix, "RUBY_PROGRAM_VERSION" => version,
               "configure_args" => ["--prefix=#{prefix}", *arguments].shelljoin }
    Tally::Doctor::Rebuild.new(config:, env: env.merge("HOME" => "/home/app"))
  end

  # Each call is its variables, the tool's name, and its arguments.
  def calls(prefix, **options)
    command = rebuild(prefix, **options).command
    Dir.mktmpdir do |dir|
      source = "ruby-#{options.fetch(:version, '3.4.7')}"
      FileUtils.mkdir_p(["#{dir}/bin", "#{dir}/#{source}"])
      tools = %w[RUN apt-get asdf curl make mise rbenv ruby-install rvm tar].map { "bin/#{_1}" }
      [*tools, "#{source}/configure"].each { File.write("#{dir}/#{_1}", RECORDER, perm: 0o755) }
      system({ "PATH" => "#{dir}/bin:/usr/bin:/bin", "CALLS" => "#{dir}/calls" }, "sh", "-ec", command,
             chdir: dir, unsetenv_others: true, exception: true)
      File.read("#{dir}/calls").split("\n\n").map { _1.split("\n") }
    end
  end
end
