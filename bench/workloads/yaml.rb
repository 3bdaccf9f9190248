# frozen_string_literal: true

# Psych writing a configuration as YAML and reading it back. One step is one file of forty services.
require_relative "../lib/program"
require_relative "../lib/words"
require "yaml"

def service(seed)
  { "image" => "#{Words.word(seed)}:#{seed}", "replicas" => seed % 7, "ports" => [80, 8000 + (seed % 100)],
    "about" => Words.sentence(seed, 12), "environment" => (0...5).to_h { |i| ["KEY_#{i}", Words.word(seed + i)] } }
end

figures = Program.measure(250, warmup: 20) do |index|
  services = (0...40).to_h { |i| ["service #{i}", service(index + i)] }
  text = YAML.dump(services)
  Program.check("services", YAML.safe_load(text, aliases: true), services)
  text.sum
end
Program.report(figures)
