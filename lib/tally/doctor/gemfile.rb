# frozen_string_literal: true

module Tally
  module Doctor
    # Whether the application in the current folder loads the gem, which tells the collector of requests and jobs.
    module Gemfile
      NAME = "tally-gc"
      LOSS = "so tally will not collect between requests and jobs"

      # There are none outside an application. `version` is that of the tally command.
      def self.findings(version)
        require "rubygems"
        require "bundler"
        path = Bundler::SharedHelpers.in_bundle?
        return [] unless path

        [of_dependencies(path.to_s), *of_lockfile(version)]
      rescue ScriptError, StandardError, SystemExit => e
        [["note", "The Gemfile was not checked, because Bundler cannot read it: #{e.message.strip[/.*/]}"]]
      end

      def self.of_dependencies(path)
        entries = dependencies(path).select { |entry| entry.name == NAME }
        deployed = entries.select { |entry| entry.groups.intersect?(%i[default production]) }
        if entries.empty?
          ["note", "#{path} does not name #{NAME}, #{LOSS}. docs/installing.md shows how to add it."]
        elsif deployed.empty?
          groups = entries.flat_map(&:groups).join(" and ")
          ["note", "#{path} has #{NAME} only for #{groups}, #{LOSS} in production. Move it out of that group."]
        elsif deployed.none? { |entry| (entry.autorequire || [true]).intersect?([true, NAME]) }
          ["note", "#{path} has #{NAME} with a `require:` that leaves it out, #{LOSS} unless your code requires it."]
        else
          ["ok", "#{path} loads #{NAME} in production."]
        end
      end

      # Runs the Gemfile as Bundler does, but resolves and fetches nothing. What it prints is not a finding.
      def self.dependencies(path)
        stdout = $stdout
        $stdout = $stderr
        Bundler::Dsl.new.tap { |dsl| dsl.eval_gemfile(path) }.dependencies
      ensure
        $stdout = stdout
      end

      def self.of_lockfile(version)
        path = Bundler.default_lockfile
        locked = path.file? && Bundler::LockfileParser.new(Bundler.read_file(path)).specs.find { _1.name == NAME }
        return [] if !locked || locked.version.to_s == version

        [["PROBLEM", "#{path} has #{NAME} #{locked.version}, but this command is tally #{version}."],
         ["", "The gem and the library must match. Run `bundle update #{NAME}`, then `bundle exec tally install`."]]
      end
    end
  end
end
