# frozen_string_literal: true

# Loaded into every Ruby that `tally compare` starts. Each process appends two lines to the file beside this one: its
# collector and `started`; and as it leaves, its collector and its own GC time in nanoseconds.
results = File.join(__dir__, "results")
gc_time = -> { GC.respond_to?(:total_time) ? GC.total_time : 0 }
reported = 0
running = false

note = lambda do |what|
  File.write(results, "#{defined?(GC::Tally) ? "tally" : "default"} #{what}\n", mode: "a")
rescue SystemCallError
  # The process outlived the comparison or may not write here. Its own exit status matters more.
end

start = lambda do
  running = true
  note.call("started")
end

finish = lambda do
  total = gc_time.call
  note.call(total - reported) if running
  reported = total
  running = false
end

# A forked child starts from its parent's total, which the parent reports.
Process.singleton_class.prepend(Module.new do
  define_method(:_fork) do
    super().tap do |pid|
      next unless pid.zero?

      reported = gc_time.call
      start.call
    end
  end
end)

# These two skip `at_exit`. They return only by raising, and the process then carries on.
{ Kernel => :private, Kernel.singleton_class => :public, Process.singleton_class => :public }.each do |owner, access|
  owner.prepend(Module.new do
    %i[exit! exec].each do |name|
      define_method(name) do |*arguments, **options|
        finish.call
        super(*arguments, **options)
      ensure
        start.call
      end
      send(access, name)
    end
  end)
end

start.call
at_exit(&finish)
