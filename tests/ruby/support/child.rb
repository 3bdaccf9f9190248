# frozen_string_literal: true

require "fileutils"
require "rbconfig"
require "tmpdir"

# Runs a Ruby in an empty directory, under a timeout.
module Child
  Outcome = Struct.new(:status, :stdout, :stderr) do
    def success? = status&.success?
    def to_s = "#{status || 'timed out'}\n#{stdout}#{stderr.lines.first(60).join}"
  end

  class << self
    # The RUBY_GC_LIBRARY under test; nil for the default collector.
    attr_accessor :library

    # `files` are written first, and $DIR in a variable stands for the directory. Other options go to spawn.
    # `through` is a command that starts Ruby. A block is given the outcome and the directory, before that is removed.
    def run(*arguments, through: [], env: {}, files: {}, timeout: 120, **options)
      Dir.mktmpdir("tally-test") do |dir|
        write_files(dir, files)
        env = { "RUBY_GC_LIBRARY" => library }.merge(env.to_h { |name, value| [name.to_s, value&.gsub("$DIR", dir)] })
        options = { chdir: dir, pgroup: true, rlimit_core: 0, in: File::NULL, out: "#{dir}/.out", err: "#{dir}/.err",
                    **options }
        status = wait(spawn(env, *through, RbConfig.ruby, "--disable-gems", *arguments, options), timeout)
        outcome = Outcome.new(status, read("#{dir}/.out"), read("#{dir}/.err"))
        block_given? ? yield(outcome, dir) : outcome
      end
    end

    private

    def read(path) = File.exist?(path) ? File.read(path, encoding: "UTF-8").scrub : ""

    def write_files(dir, files)
      files.each do |path, text|
        FileUtils.mkdir_p(File.dirname("#{dir}/#{path}"))
        File.write("#{dir}/#{path}", text)
      end
    end

    def wait(pid, timeout)
      waiter = Process.detach(pid)
      return waiter.value if waiter.join(timeout * Float(ENV.fetch("RUBY_TEST_TIMEOUT_SCALE", 1)))

      signal_group(pid, :ABRT) # Ruby prints its backtraces.
      waiter.join(5)
      nil
    ensure
      signal_group(pid, :KILL)
    end

    def signal_group(pid, signal)
      Process.kill(signal, -pid)
    rescue Errno::ESRCH
      nil
    end
  end
end
