# frozen_string_literal: true

# package.rb DIRECTORY writes the source gem there. With PLATFORM STAGE it writes that platform's gem, in which the
# files under STAGE take the place of the sources.

require "fileutils"
require "rubygems/package"

directory, platform, stage = ARGV
spec = Gem::Specification.load("tally-gc.gemspec")
if platform
  spec.files.grep(%r{\A((docs|exe|lib|sig)/|CHANGELOG|LICENSE|README)}).each do |path|
    FileUtils.mkdir_p(File.dirname("#{stage}/#{path}"))
    FileUtils.cp(path, "#{stage}/#{path}", preserve: true)
  end
  spec.platform = platform
  spec.extensions = []
  spec.requirements = []
  spec.files = Dir.glob("**/*", base: stage).select { |path| File.file?("#{stage}/#{path}") }
  # Older ones cannot tell glibc from musl.
  spec.required_rubygems_version = ">= 3.3.22"
end
output = File.expand_path(spec.file_name, directory)
Dir.chdir(stage || ".") { Gem::Package.build(spec, false, false, output) }
