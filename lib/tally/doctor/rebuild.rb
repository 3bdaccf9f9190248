# frozen_string_literal: true

require "rbconfig"
require "shellwords"

module Tally
  module Doctor
    # The command that builds a Ruby again with modular GC, in the way that it was installed.
    class Rebuild
      # The newest release of Ruby that we know of. The advice also allows any later patch release.
      NEWEST = "4.0.7"
      # These have Ruby's bug 22196, which can crash a program that uses fibers under any collector. Each is given with
      # the release that fixed it.
      CRASHING = { "3.4.10" => "3.4.11", "4.0.4" => "4.0.7", "4.0.5" => "4.0.7", "4.0.6" => "4.0.7" }.freeze

      # Ruby takes a relative directory to be under its prefix.
      MODULAR = %w[--enable-shared --with-modular-gc=lib/gc].freeze
      # The options that the command sets itself, and the variables that configure derives from other options.
      REPLACED = /\A(--prefix=|--(en|dis)able-shared\b|--with(out)?-modular-gc\b|\w+_alias=)/
      # Such as --bindir, --with-sitedir or --with-rubylibprefix, but not a library's --with-NAME-dir.
      INSTALL_DIRECTORY = /\A--(with-|exec-)?[a-z]*(dir|prefix)=/
      # Of a distribution's options, these say what Ruby can do. The rest fit it to the distribution's own layout.
      FEATURES = /\A--((en|dis)able-(\w?jit|ipv6|dtrace|install-doc)|with(out)?-(jemalloc|gmp))\b/

      # Each version manager's name, the variable that moves its Rubies, and their folder under that and by default.
      MANAGERS = [["rbenv", "RBENV_ROOT", "versions", %r{rbenv/versions\z}],
                  ["asdf", "ASDF_DATA_DIR", "installs/ruby", %r{asdf[^/]*/installs/ruby\z}],
                  ["mise", "MISE_DATA_DIR", "installs/ruby", %r{mise/installs/ruby\z}],
                  ["rvm", "rvm_path", "rubies", %r{rvm/rubies\z}],
                  ["ruby-install", "RUBY_INSTALL_RUBIES_DIR", "", %r{/\.?rubies\z}]].freeze
      DEBIAN_PACKAGES = "build-essential curl libffi-dev libgmp-dev libssl-dev libyaml-dev rustc zlib1g-dev"

      def initialize(config: RbConfig::CONFIG, env: ENV.to_h)
        @prefix = config.fetch("prefix")
        @present = config.fetch("RUBY_PROGRAM_VERSION")
        @arguments = config.fetch("configure_args").shellsplit
        @env = env
      end

      def findings
        problem = ["PROBLEM", "#{Support.obstacle}."]
        return [problem, ["", "The gem does nothing here, so the same Gemfile works."]] unless Support.platform?

        after = "Then install your gems and this one again, and run `tally install`."
        [problem, *[reason, introduction, "  #{command}", after].compact.map { |text| ["", text] }]
      end

      # The findings for a Ruby that already has modular GC.
      def warnings = CRASHING.key?(@present) ? [["note", reason]] : []

      def command
        # ruby-build splits RUBY_CONFIGURE_OPTS at every space, however it is quoted.
        return from_source(directory(version)) if renamed? || (ruby_build? && flags.any?(/\s/))

        case origin
        when "rbenv" then "#{variables} rbenv install --force #{version}"
        when "mise" then "MISE_RUBY_COMPILE=true #{variables} mise install --force ruby@#{version}"
        when "asdf" then "#{"asdf uninstall ruby #{version} && " if same?}#{variables} asdf install ruby #{version}"
        when "rvm" then "rvm #{same? ? "reinstall" : "install"} #{version} --disable-binary -- #{words(options)}"
        when "ruby-install"
          words(["ruby-install", "--install-dir", directory("ruby-#{version}"), "ruby", version, "--", *options])
        when "Docker"
          "RUN apt-get update && apt-get install -y --no-install-recommends #{DEBIAN_PACKAGES} && " \
          "#{from_source(@prefix)} && cd .. && rm -r ruby-#{version}"
        else from_source(new_prefix)
        end
      end

      private

      def supported? = Support::SERIES.include?(@present[/\A\d+\.\d+/])
      def version = supported? ? CRASHING.fetch(@present, @present) : NEWEST
      def same? = version == @present
      def directory(name) = same? ? @prefix : File.join(File.dirname(@prefix), name)
      def new_prefix = File.join(@env.fetch("HOME", "/opt"), ".rubies", "ruby-#{version}")
      def ruby_build? = %w[rbenv asdf mise].include?(origin)

      # Whether its version manager would build it into another folder, as for one that is called 3.4.7-jemalloc.
      def renamed?
        same? && (ruby_build? || origin == "rvm") && File.basename(@prefix).delete_prefix("ruby-") != version
      end

      def origin
        folder = File.dirname(@prefix)
        manager, = MANAGERS.find do |_, variable, under, usual|
          (@env[variable].to_s.start_with?("/") && File.expand_path(under, @env[variable]) == folder) ||
            usual.match?(folder)
        end
        return manager if manager
        return "Docker" if @prefix == "/usr/local" && @env.key?("RUBY_DOWNLOAD_URL")

        @prefix == "/usr" ? "package" : "source"
      end

      def reason
        return if same?

        why = supported? ? "has a known crash" : "is not one that tally supports"
        "Ruby #{@present} #{why}, so move your application to #{version}, or to a later patch release."
      end

      def introduction
        case origin
        when "Docker" then "This is Docker's official image. Put this line after the FROM line of your Dockerfile:"
        when "package", "source"
          "This builds Ruby #{version} with modular GC, beside this one. Put #{new_prefix}/bin first on PATH after it."
        else "This builds Ruby #{version} for #{origin}, with modular GC and this Ruby's options:"
        end
      end

      def options
        kept = origin == "package" ? @arguments.grep(FEATURES) : @arguments.grep_v(REPLACED)
        # The image has dropped the Rust that built ZJIT, and Debian's may be too old. Ruby builds ZJIT where it can.
        kept -= ["--enable-zjit"] if origin == "Docker"
        kept.reject { |option| stale?(option) } + MODULAR
      end

      # A directory to install into follows the new prefix, and a library that ruby-build put under the prefix is built
      # again with Ruby. A precompiled Ruby names directories of the machine that built it.
      def stale?(option)
        return true if option.include?("#{@prefix}/") && (ruby_build? || option.match?(INSTALL_DIRECTORY))

        paths = option[%r{\A--with-(?:[\w-]+-dir|baseruby)=(/.*)}, 1]
        !paths.nil? && paths.split(":").none? { |path| File.exist?(path) }
      end

      def flags = options.grep_v(/\A\w+=/)

      # configure reads settings such as CFLAGS from the environment too, where they may have spaces.
      def variables = words([*options.grep(/\A\w+=/), "RUBY_CONFIGURE_OPTS=#{flags.join(" ")}"])

      def from_source(prefix)
        name = "ruby-#{version}"
        "curl -fsSL https://cache.ruby-lang.org/pub/ruby/#{version[/\A\d+\.\d+/]}/#{name}.tar.gz | tar -xz && " \
          "cd #{name} && ./configure #{words(["--prefix=#{prefix}", *options])} && make -j\"$(nproc)\" && make install"
      end

      # An escaped equals sign would keep the shell from seeing an assignment.
      def words(list) = list.shelljoin.gsub("\\=", "=")
    end
  end
end
