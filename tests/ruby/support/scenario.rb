# frozen_string_literal: true

# Runs one scenario's block in this process: scenario.rb FILE CLASS NAME.

file, suite, name = ARGV.shift(3)
result_path = File.expand_path(".result")
Warning[:experimental] = false
require file

test = Object.const_get(suite).new(name)
begin
  value = test.instance_exec(&test.class.bodies.fetch(name))
  result = { assertions: test.assertions, value: (value if test.assertions.zero?) }
rescue Minitest::Skip => e
  result = { skip: e.message }
rescue Minitest::Assertion => e
  abort "#{e.message}\n#{e.backtrace.grep_v(/minitest|scenario\.rb/).first(6).join("\n")}"
end
File.binwrite(result_path, Marshal.dump(result))
