# frozen_string_literal: true

# cache.rb LIVE_MB WORKERS: forked workers together keep that much memory alive, and replace their entries at random.

def used = File.read("/sys/fs/cgroup#{File.read('/proc/self/cgroup').chomp.delete_prefix('0::')}/memory.current").to_i
def entry(number) = Array.new(20) { |index| "#{number} ".ljust(index.even? ? 100 : 1500) }

# Twenty strings, their buffers and their array.
ENTRY_BYTES = (10 * 160) + (10 * (40 + 1520)) + 320

live_mb, workers = ARGV.map { Integer(_1) }
count = ((live_mb << 20) - used) / workers / ENTRY_BYTES
workers.times do
  fork do
    cache = Array.new(count) { entry(_1) }
    random = Random.new(1)
    (count * 4).times { random.rand(count).then { |number| cache[number] = entry(number) } }
    exit!(cache.each_with_index.all? { |strings, number| strings.all? { _1.to_i == number } })
  end
end
exit(Process.waitall.all? { |_, status| status.success? })
