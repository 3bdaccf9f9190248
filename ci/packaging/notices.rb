# frozen_string_literal: true

# Prints the licences of the crates that are linked for one target, and fails if one may not ship with MIT code.

require "json"

# CDDL binds only its own files, and asks that their source be named.
ALLOWED = %w[MIT Apache-2.0 BSD-3-Clause Zlib Unicode-3.0 CDDL-1.0].freeze

def cargo(*arguments)
  IO.popen(["cargo", *arguments, "--locked"], &:read).tap { abort "cargo failed" unless Process.last_status.success? }
end

def allowed?(licence) = licence.split(" AND ").all? { |choice| choice.scan(/[\w.-]+/).intersect?(ALLOWED) }

target = ARGV.fetch(0)
linked = cargo("tree", "--workspace", "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none")
         .scan(/^(\S+) v(\S+)/)
crates = JSON.parse(cargo("metadata", "--format-version", "1", "--filter-platform", target)).fetch("packages")
crates.select! { |crate| crate["source"] && linked.include?(crate.values_at("name", "version")) }
abort "no crates were found" if crates.empty?

puts "tally's binaries contain these crates, unchanged. Each one's source is at the address under its name."
crates.each do |crate|
  name, version, licence, source, authors = crate.values_at("name", "version", "license", "repository", "authors")
  abort "#{name} is under #{licence.inspect}, which is not known to be allowed" unless allowed?(licence.to_s) && licence
  puts "", "=" * 100, "#{name} #{version}: #{licence}", source, authors
  directory = File.dirname(crate.fetch("manifest_path"))
  texts = Dir.children(directory).grep(/\A(LICEN[CS]E|COPYING|NOTICE)/i).sort.map { |file| "#{directory}/#{file}" }
  texts.each { |path| puts "", File.binread(path) if File.file?(path) }
end
