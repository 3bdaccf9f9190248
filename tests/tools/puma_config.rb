# frozen_string_literal: true

bind "tcp://127.0.0.1:0"
rackup File.join(__dir__, "canary.ru")
workers 2
threads 4, 4
worker_check_interval 1
raise_exception_on_sigterm false

# Puma replaces preloaded workers one at a time only by forking them again from worker 0.
if ENV["PRELOAD"]
  preload_app!
  fork_worker 0
  before_fork { Process.warmup }
  on_refork { Process.warmup }
else
  preload_app! false
end
