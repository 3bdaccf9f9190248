# frozen_string_literal: true

# Ruby's three suites: which files each has, and the command that runs some of them. The commands are those of
# `make btest`, `make test-all` and `make test-spec`, without the prerequisites that download gems.
module Suites
  # The files that one process runs.
  Unit = Struct.new(:suite, :name, :files)

  # A host's build directory.
  class Build
    attr_reader :dir, :source, :ruby_options

    def initialize(dir, jits)
      @dir = dir
      @source = File.realpath(File.read("#{dir}/Makefile")[/^srcdir\s*=\s*(.+)/, 1], dir)
      @ruby_options = ["--disable-gems", *jits.flat_map { |jit| %W[--#{jit} --#{jit}-call-threshold=1] }]
    end

    def prepare
      system("make", "-s", "yes-fake", chdir: dir, exception: true) unless File.exist?(fake)
    end

    def fake = "#{dir}/#{RbConfig::CONFIG['arch']}-fake.rb"
    def miniruby = %W[#{dir}/miniruby -I#{source}/lib -I#{dir} -I#{dir}/.ext/common]
    def ruby = [*miniruby, "#{source}/tool/runruby.rb", "--extout=.ext", "--", *ruby_options]
  end

  # What the suites share. A subclass gives NAME, FILES, GC_FILES, PROBE and #command.
  class Suite
    attr_reader :build

    def initialize(build)
      @build = build
    end

    def name = self.class::NAME
    def probe = Unit.new(self, "#{name}-probe", ["#{__dir__}/probes/#{self.class::PROBE}"])

    # The units under any of the paths, or all of them if there is no path.
    def units(paths, gc_only: false)
      files = Dir.glob(self.class::FILES, base: build.source).uniq
      files &= Dir.glob(self.class::GC_FILES, base: build.source) if gc_only
      files = files.select { |file| paths.any? { |path| within?(file, path) } } unless paths.empty?
      files.group_by { |file| unit_name(file) }
           .map { |unit, group| Unit.new(self, unit, group.map { |file| "#{build.source}/#{file}" }) }
    end

    private

    def unit_name(file) = file
    def within?(file, path) = "#{build.source}/#{file}/".start_with?("#{File.expand_path(path, build.source)}/")
  end

  # bootstraptest/: every test is a run of miniruby.
  class Bootstrap < Suite
    NAME = "btest"
    FILES = "bootstraptest/test_*.rb"
    GC_FILES = FILES
    PROBE = "bootstrap.rb"

    def command(files)
      target = [*build.miniruby, "-r#{build.fake}", *build.ruby_options].join(" ")
      [RbConfig.ruby, "--disable-gems", "#{build.source}/bootstraptest/runner.rb", "--ruby=#{target}",
       "#{__dir__}/hooks/bootstrap.rb", *files]
    end
  end

  # test/: one process per file.
  class TestAll < Suite
    NAME = "test-all"
    FILES = %w[test/**/test_*.rb test/**/*_test.rb].freeze
    GC_FILES = %w[
      test/ruby/test_{gc*,objectspace,object_id,weak*,allocation,process,signal,fiber,continuation,thread*,ractor}.rb
      test/ruby/test_{yjit*,zjit*,shapes,settracefunc,symbol,class,module,object,variable,method_cache,iseq}.rb
      test/ruby/test_{array,hash,string,struct,data,proc,env,eval,enumerator,marshal,time,vm_dump,memory_view}.rb
      test/{-ext-,objspace,fiber,coverage}/**/*.rb
      test/test_{weakref,tempfile}.rb
    ].freeze
    PROBE = "test_children.rb"

    def command(files)
      [*build.ruby, "-r#{build.source}/tool/lib/_tmpdir", "#{__dir__}/hooks/test_all.rb", build.source,
       "--ruby=#{build.ruby.join(' ')}", "--excludes-dir=#{build.source}/test/.excludes", "--name=!/memory_leak/",
       *files]
    end
  end

  # spec/ruby/: one process per class, since the files are tiny.
  class Spec < Suite
    NAME = "test-spec"
    FILES = "spec/ruby/{core,language,optional/capi}/**/*_spec.rb"
    GC_FILES = "spec/ruby/{core/{gc,objectspace,fiber,process,thread,tracepoint},optional/capi}/**/*_spec.rb"
    PROBE = "children_spec.rb"

    def command(files)
      [*build.ruby, "-r#{build.fake}", "#{build.source}/spec/mspec/bin/mspec-run",
       "-B", "#{build.source}/spec/default.mspec", "-B", "#{__dir__}/hooks/spec.rb", *files]
    end

    private

    def unit_name(file) = File.dirname(file).split("/").first(4).join("/")
  end

  ALL = [Bootstrap, TestAll, Spec].to_h { |suite| [suite::NAME, suite] }.freeze
end
