# frozen_string_literal: true

# Prints the collector that this Ruby runs and, under tally, what `tally doctor` asks of it, separated by NULs.
# The argument is TALLY_LOG, which tally reads but must not write to.
answer = [GC.config[:implementation]]
if defined?(GC::Tally)
  GC.disable
  begin
    GC.config(tally_log: ARGV.first)
  rescue ArgumentError => e
    warn "tally: TALLY_LOG: #{e.message}"
  end
  config = GC.config
  GC.config(tally_log: nil)
  status = "/proc/self/status"
  rss = File.readable?(status) ? File.binread(status)[/^VmRSS:\s*(\d+) kB/, 1].to_i * 1024 : 0
  info = GC::Tally.info
  answer.push((config[:tally_pause_target] * 1e9).round, config[:tally_memory_limit])
  answer.push(GC::Tally.stat(:memory_limit_bytes), rss)
  answer.push(info[:inline_scanning], config[:tally_safe], info[:variables].join(" "), config[:tally_log])
end
print answer.map { |field| field.to_s.b }.join("\0")
