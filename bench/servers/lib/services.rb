# frozen_string_literal: true

require "fileutils"
require "tmpdir"
require_relative "../../lib/program"

# The processes that a server needs beside it. They live in a temporary directory, and end with the program.
# They see none of its collector's settings, and they go on running while it is stopped between its turns.
# The argument services_on=CORES keeps them to those cores.
module Services
  PATIENCE_S = 60
  DIRECTORY = Dir.mktmpdir("tally-services")

  @running = {}
  at_exit { stop }

  class << self
    # Starts at once, so that the database is made while the app boots. `await` waits for it.
    def postgres
      File.chmod(0o711, DIRECTORY)
      Dir.mkdir(home = path("postgres"), 0o700)
      start("postgres", "#{__dir__}/postgres", home, File.expand_path("../../app/back_office/schema.sql", __dir__))
      ENV["DATABASE_URL"] = "postgresql:///postgres?host=#{home}&user=bench&pool=12"
    end

    def redis
      socket = path("redis.socket")
      start("redis", "redis-server", "--port", "0", "--unixsocket", socket, "--unixsocketperm", "700",
            "--save", "", "--dir", DIRECTORY)
      ENV["REDIS_URL"] = "unix://#{socket}"
    end

    # Redirections take the place of the service's log.
    def start(name, *command, **redirections)
      cores = Program.text(:services_on)
      @running[name] = Process.spawn(ENV.slice("PATH"), "setpriv", "--pdeathsig", "INT",
                                     *(["taskset", "--cpu-list", cores] if cores), *command,
                                     { in: File::NULL, out: log(name), err: log(name), **redirections,
                                       unsetenv_others: true, pgroup: true })
    end

    # Waits until the block is true.
    def await(name)
      deadline = Program.now + (PATIENCE_S * 1e9)
      until yield
        @running.delete(name) if Process.wait(@running.fetch(name), Process::WNOHANG)
        abort "#{name} did not start:\n#{File.read(log(name).first)}" if !@running.key?(name) || Program.now > deadline
        sleep 0.02
      end
    end

    def path(name) = File.join(DIRECTORY, name)

    private

    def log(name) = [path("#{name}.log"), "a"]

    def stop
      @running.each_value do |pid|
        Process.kill(:INT, -pid)
        Process.wait(pid)
      end
      FileUtils.rm_rf(DIRECTORY)
    end
  end
end
