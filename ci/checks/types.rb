# frozen_string_literal: true

# Checks lib/ against sig/. Debian packages no sound static checker, so this calls every method under RBS's run-time
# checker, which raises on any argument or result that its signature does not allow.

ENV.update("RBS_TEST_TARGET" => "Tally::*", "RBS_TEST_OPT" => "-I sig", "RBS_TEST_LOGLEVEL" => "error")
require "rbs/test/setup"
require "stringio"
require_relative "frameworks"
require_relative "registry"
Dir["lib/tally/*.rb"].each { |file| require "./#{file}" }

def nested(mod)
  inner = mod.constants(false).map { |name| mod.const_get(name) }.grep(Module)
  inner.flat_map { |child| [child, *nested(child)] }
end

loader = RBS::EnvironmentLoader.new.tap { |it| it.add(path: Pathname("sig")) }
signatures = RBS::DefinitionBuilder.new(env: RBS::Environment.from_loader(loader).resolve_type_names)
nested(Tally).each do |mod|
  name = RBS::Parser.parse_type("::#{mod.name}").name
  { mod => signatures.build_instance(name), mod.singleton_class => signatures.build_singleton(name) }.each do |own, sig|
    methods = (own.instance_methods(false) + own.private_instance_methods(false)).grep_v(/RBS_TEST/)
    missing = methods - sig.methods.keys
    abort "#{mod} has no signature for #{missing.join(", ")}" unless missing.empty?
  end
end

Tally::Support.obstacle
Tally::Support.verified_development?
Tally::Doctor.report("0")
Tally::Doctor::Rebuild.new.warnings

app = ->(_env) { [200, { "content-type" => "text/plain" }, ["hello"]] }
samples = []
errors = StringIO.new
Tally::Middleware.new(app) { |sample, _env| samples << sample }.call({ "rack.errors" => errors }).last.close
# The middleware reports its own errors, a type error included, and does not raise them.
abort "the middleware gave no sample: #{errors.string}" unless samples.one? && errors.string.empty?

Tally::SidekiqMiddleware.new(->(sample, _job) { samples << sample }).call(nil, {}, "default") { nil }
abort "the job gave no sample" unless samples.size == 2

Tally::Meter.complain(errors, "types", IOError.new)

Tally::Jobs.install
Tally::Jobs.new.call(nil, { "class" => "Job" }, "default") { Tally::Units.inside(1) { Tally::Units.current } }
Tally::Requests.new(app).call({})
Tally::Railtie.name_of({ controller: "Orders", action: "index" })

exporter = Tally::Prometheus.start(registry: Registry.new)
exporter.update
exporter.forked

# The checker does not follow a block that is stored.
checker = RBS::Test::TypeCheck.new(self_class: Object, builder: signatures, sample_size: nil, unchecked_classes: [])
sample_type = RBS::Parser.parse_type("::Tally::Middleware::sample")
samples.each { |sample| abort "#{sample} is not a #{sample_type}" unless checker.value(sample, sample_type) }
