# frozen_string_literal: true

require "tmpdir"

# Runs units under one collector, and reads what happened from the journal that hooks/journal.rb writes.
class Worker
  # The name of the result for whatever a process does outside its tests: loading, and exiting.
  PROCESS = "(process)"

  # The status is pass, skip, fail, crash or hang.
  Result = Struct.new(:status, :log) do
    def bad? = !%w[pass skip].include?(status)
    def fatal? = %w[crash hang].include?(status)
  end

  # The tests named in `never` are not run.
  def initialize(library, logs, timeout, never)
    @library = library
    @logs = logs
    @timeout = timeout
    @never = never
  end

  def label = @library || "default"

  # Returns a Result for each test's name. When a test kills its process, a new one carries on after it.
  def run(unit, only: nil, pattern: nil)
    results = {}
    loop do
      log = new_log(unit)
      events, ending = launch(unit, { only: only, except: results.keys + @never, pattern: pattern }, log)
      victim = read(events, results, log)
      results[victim || PROCESS] = Result.new(ending, log) if ending
      return results unless ending && victim
    end
  end

  private

  def new_log(unit)
    stem = "#{@logs}/#{unit.name.tr('/', '_')}.#{label}"
    (1..).lazy.map { |attempt| "#{stem}.#{attempt}.log" }.find { |path| !File.exist?(path) }
  end

  # Adds the events to the results, and returns the test that was left running.
  def read(events, results, log)
    events.reduce(nil) do |running, (event, name)|
      next name if event == "start"
      next nil if event == "end"

      results[name] = Result.new(event, log) unless event == "done" || results[name]&.bad?
      running
    end
  end

  def launch(unit, selection, log)
    Dir.mktmpdir("suite") do |dir|
      File.binwrite("#{dir}/selection", Marshal.dump(selection))
      File.write(journal = "#{dir}/journal", "")
      pid = spawn(environment(unit, dir), *unit.suite.command(unit.files),
                  chdir: unit.suite.build.dir, pgroup: true, rlimit_core: 0, in: File::NULL, %i[out err] => log)
      status = wait(pid, journal)
      events = File.readlines(journal, chomp: true).map { |line| line.split("\t", 2) }
      [events, ending(status, events)]
    end
  end

  def environment(unit, dir)
    { "RUBY_GC_LIBRARY" => @library, "SUITE_LIBRARY" => @library, "SUITE_DIR" => dir, "SPEC_TEMP_DIR" => "#{dir}/spec",
      "RUN_OPTS" => unit.suite.build.ruby_options.join(" "), "RUBY" => nil }
  end

  # What went wrong with the process itself, if anything did.
  def ending(status, events)
    return "hang" unless status
    return "crash" if status.signaled?

    kinds = events.map(&:first)
    return "crash" if kinds.count("start") > kinds.count("end")

    "fail" unless kinds.include?("done") && (status.success? || kinds.intersect?(%w[fail crash]))
  end

  # The exit status, or nil if the journal stopped growing.
  def wait(pid, journal)
    waiter = Process.detach(pid)
    until waiter.join(1)
      next if Time.now - File.mtime(journal) < @timeout

      signal_group(pid, :ABRT) # Ruby prints its backtraces into the log.
      waiter.join(10)
      return
    end
    waiter.value
  ensure
    signal_group(pid, :KILL)
  end

  def signal_group(pid, signal)
    Process.kill(signal, -pid)
  rescue Errno::ESRCH
    nil
  end
end
