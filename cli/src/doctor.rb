# frozen_string_literal: true

# Prints the collector that this Ruby runs and, under tally, its pause target and memory limit, separated by NULs.
config = GC.config
answer = [config[:implementation]]
if defined?(GC::Tally)
  answer.push((config[:tally_pause_target] * 1e9).round, config[:tally_memory_limit])
  answer.push(GC::Tally.stat(:memory_limit_bytes))
end
print answer.join("\0")
