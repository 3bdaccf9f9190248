# frozen_string_literal: true

# Loaded into every Ruby that `tally compare` starts. As each process exits, it appends one line to the file beside
# this one: its collector, and its own GC time in nanoseconds.
results = File.join(__dir__, "results")
gc_time = -> { GC.respond_to?(:total_time) ? GC.total_time : 0 }
inherited = 0

# A forked child starts from its parent's total, which the parent reports.
Process.singleton_class.prepend(Module.new do
  define_method(:_fork) do
    super().tap { |pid| inherited = gc_time.call if pid.zero? }
  end
end)

at_exit do
  File.write(results, "#{defined?(GC::Tally) ? "tally" : "default"} #{gc_time.call - inherited}\n", mode: "a")
rescue SystemCallError
  # The process outlived the comparison or may not write here. Its own exit status matters more.
end
